"""Results to show, and a way to read a page's data back."""

import base64
import json
import re
from types import SimpleNamespace

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.labels.results import Range
from motiondb.overview.results import Group, Overview
from motiondb.query.results import Hit, Hits


def hits_of(query, found, *, joints=JOINTS):
    """Hits from (motion, start, stop, mirrored), and the function that fetches them."""
    hits = Hits(query=query, joints=joints, lacking=0)
    hits.extend(Hit(m.name, 0.5, 0.5, m.label, m.meta, *rest) for m, *rest in found)
    return hits, {motion.name: motion for motion, *_ in found}.__getitem__


def stretch(label, start, stop):
    return Range(label, start, stop, 0.9)


def overview(names, word=None):
    """One group of these clips, of which the last is also the odd one out."""
    return Overview([Group(names, word)], names[-1:])


def evaluation(labels, confusion):
    return SimpleNamespace(
        labels=labels,
        predicted=[*labels, "unknown"],
        confusion=np.array(confusion),
        accuracy=np.trace(confusion) / np.sum(confusion),
        folds=5,
        grouped=True,
        lacking=0,
        method="auto",
    )


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def frames_of(figure):
    """The motion's frame that a figure shows at each tick."""
    return np.frombuffer(base64.b64decode(figure["track"]), "<f4")[4::5]
