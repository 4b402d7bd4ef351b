"""Short runs of tools/torture.py."""

import pytest

from tests.store.support import posix
from tools import torture_damage, torture_stops


def failures(tally):
    return [outcome for outcome in tally if outcome.startswith("FAILED")]


@posix
@pytest.mark.parametrize("way", torture_stops.WAYS)
def test_a_stopped_writer_loses_nothing_that_it_acknowledged(tmp_path, way):
    tally = torture_stops.run(tmp_path, way, 5 if way == "kill" else 2, seed=1)
    assert failures(tally) == []
    assert any(outcome.startswith("stopped in") for outcome in tally)


def test_damage_gives_no_wrong_answer_and_is_reported(tmp_path):
    tally = torture_damage.run(tmp_path, 4, seed=1)
    assert failures(tally) == []
    assert any("repaired" in outcome for outcome in tally)
