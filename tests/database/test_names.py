import pytest

from motiondb import MotionDB
from motiondb.errors import NotFoundError


def test_names_follow_filters_and_another_handle_s_changes(lab):
    first, second, *_ = everyone = list(lab)
    where = {"label": lab.clip(second).label}
    assert lab.names() == everyone
    with MotionDB.open(lab.path) as other:
        other.update(second, rename="~last")
        other.delete(first)
    assert lab.names() == [*everyone[2:], "~last"]
    assert lab.names(where=where) == [clip.name for clip in lab.clips(where=where)]
    assert "~last" in lab.names(where=where)


def test_several_clips_are_updated_together_or_not_at_all(lab):
    names = list(lab)[:3]
    lab.update(iter(names), label="picked")
    with pytest.raises(NotFoundError):
        lab.update([*names, "absent"], label="other")
    assert lab.names(where={"label": "picked"}) == names
    assert lab.check().ok
