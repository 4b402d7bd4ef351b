"""Motions and results as self-contained web pages that work offline."""

from motiondb.view.comparison import comparison_page
from motiondb.view.evaluation import evaluation_page
from motiondb.view.hits import hits_page
from motiondb.view.overview import overview_page
from motiondb.view.page import framed
from motiondb.view.takes import motion_page, timeline_page

__all__ = [
    "comparison_page",
    "evaluation_page",
    "framed",
    "hits_page",
    "motion_page",
    "overview_page",
    "timeline_page",
]
