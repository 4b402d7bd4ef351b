import json
import pickle

import numpy as np
import pandas as pd
import pytest

from motiondb import MotionDB, gait_cycles, view
from motiondb.demo import perform
from motiondb.errors import QueryError
from motiondb.formats import write
from tests.cli.running import run
from tests.comparison.puppets import SWELL, puppet
from tests.segment.walkers import walker

CONTROLS = {"group": "control"}
NASTY = "<script>alert(1)</script>"


def bend(top, name=None, **meta):
    return puppet(left_knee_flexion=top * SWELL).replace(name=name, meta=CONTROLS | meta)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Five controls who lean by 0° to 8°. The last has most of the cycles."""
    with MotionDB.open(tmp_path_factory.mktemp("group") / "lab.mdb") as db:
        for n in range(5):
            meta = CONTROLS | {"subject": f"c{n}"}
            given = {"seconds": 9 if n == 4 else 3, "period": 1.0, "stride": 0.8}
            trial = walker(marked=True, lean=2 * n, name=f"c{n}", meta=meta, **given)
            db.insert_many([trial], cycles=True)
        yield db


def patient(**given):
    return gait_cycles(walker(marked=True, period=1.0, stride=0.8, name=NASTY, **given))[0]


def test_each_subject_counts_once(lab):
    comparison = lab.compare(patient(lean=20), where=CONTROLS)
    band = comparison.angles["trunk_flexion"]
    sd = np.std([0, 2, 4, 6, 8], ddof=1)
    assert (comparison.subjects, len(comparison.clips)) == (5, len(lab))
    assert (band.mean, band.sd) == (
        pytest.approx([4] * 101, abs=0.01),
        pytest.approx([sd] * 101, abs=0.01),
    )
    assert band.rms == pytest.approx(16, abs=0.01)
    assert band.outside == [pytest.approx((0, 100, 16), abs=0.01)]
    overall = np.sqrt(np.mean([each.rms**2 for each in comparison.angles.values()]))
    assert comparison.rms == pytest.approx(overall)
    assert comparison.angles["left_hip_flexion"].rms < 0.3  # right cycles too are put in phase
    assert (
        "Trunk flexion: 16° RMS; A is above the band from 0% to 100% of the cycle, with up to 16° "
        "more than the mean."
    ) in comparison.findings()


def test_it_says_where_in_the_cycle_the_band_is_left(lab):
    comparison = lab.compare(patient(lift=0.25), where=CONTROLS, part="left_leg")
    (stretch,) = comparison.angles["left_knee_flexion"].outside
    assert (stretch.start, stretch.stop) == pytest.approx((62, 98), abs=3)
    assert next(iter(comparison.angles)) == "left_knee_flexion"
    assert comparison.findings()[1].startswith("Left knee flexion")


def test_gait_measures_are_compared_too(lab):
    comparison = lab.compare(patient(stance=0.75), where=CONTROLS, part="legs")
    assert comparison.gait["left_stance_share"] == pytest.approx((0.75, 0.6, 0), abs=1e-6)
    assert "Left stance share: 75% in A and 60% in the group." in comparison.findings()


def test_a_control_is_within_the_band_and_not_its_own_control(lab):
    comparison = lab.compare(lab.get("c2_left_1"), where=CONTROLS)
    assert "c2_left_1" not in comparison.clips
    assert comparison.findings()[1].startswith("No angle is both")


def test_whole_trials_are_cut_into_cycles_on_either_side(db):
    trials = [walker(lean=2 * n, name=f"t{n}", meta=CONTROLS) for n in range(3)]
    db.insert_many([*trials, perform("squat").replace(name="squat", meta=CONTROLS)])
    comparison = db.compare(walker(lean=12, name="p"), where=CONTROLS)
    assert comparison.a.name.startswith("p_left_")
    assert (comparison.clips, comparison.left_out) == (["t0", "t1", "t2"], ["squat"])
    assert comparison.angles["trunk_flexion"].rms == pytest.approx(10, abs=0.01)
    assert "names no subject for 3 trials" in str(comparison)


def test_an_exercise_is_compared_by_warping(db):
    db.insert_many([bend(top, f"k{top}", patient=f"p{top // 10}") for top in (50, 60, 62, 70)])
    band = db.compare(bend(30), where=CONTROLS, by="patient").angles["left_knee_flexion"]
    assert band.mean == pytest.approx(np.mean([50, 61, 70]) * SWELL, abs=0.5)
    assert band.sd.max() == pytest.approx(np.std([50, 61, 70], ddof=1), abs=0.2)
    assert band.group_range == pytest.approx(60.3, abs=0.2)
    mirrored = db.compare(puppet(right_knee_flexion=60.5 * SWELL), where=CONTROLS, mirror=True)
    assert mirrored.rms < 0.3


def test_one_subject_s_clips_make_a_band_of_their_own(db):
    db.insert_many([bend(top, f"k{top}", subject="s") for top in (50, 70)])
    comparison = db.compare(bend(30), where=CONTROLS)
    assert comparison.angles["left_knee_flexion"].sd.max() == pytest.approx(14.1, abs=0.2)
    assert "The group is one subject" in str(comparison)


def test_what_is_no_group_is_refused_with_the_cause(db):
    db.insert(bend(50, "only"))
    for options, cause in (
        ({"where": {"group": "nobody"}}, "no other clip passes"),
        ({"where": CONTROLS}, "needs two clips"),
        ({"where": CONTROLS, "by": "patient"}, "only has no 'patient'"),
        ({}, "either a second motion"),
        ({"b": bend(40), "where": CONTROLS}, "either a second motion"),
    ):
        with pytest.raises(QueryError, match=cause):
            db.compare(bend(30), **options)
    with pytest.raises(QueryError, match="lack a gait cycle"):
        db.compare(patient(), where=CONTROLS)


def test_it_goes_into_pandas_through_pickle_and_onto_a_page(lab):
    comparison = lab.compare(patient(lean=20), where=CONTROLS, part="torso")
    summary = pd.DataFrame(comparison).set_index("name")
    assert summary.loc["trunk_flexion", "outside"] == "above 0-100%"
    assert pd.DataFrame(comparison.curves()).loc[50, "trunk_flexion_mean"] == pytest.approx(
        4, abs=0.01
    )
    assert list(pickle.loads(pickle.dumps(comparison))) == list(comparison)
    page = view.comparison_page(comparison)
    chart = page.data["charts"][list(comparison.angles).index("trunk_flexion")]
    group = chart["lines"][1]
    assert (group["low"][0], group["high"][0]) == pytest.approx((0.84, 7.16), abs=0.01)
    assert (chart["tints"], chart["cycle"]) == ([[0, 0.99]], (0, 1))
    assert NASTY not in page


def test_the_command_compares_a_file_with_a_group(lab, tmp_path):
    write(patient(lean=20), tmp_path / "p.c3d")
    words = "compare", str(lab.path), str(tmp_path / "p.c3d"), "--where", "group=control"
    assert "Trunk flexion: 16° RMS" in run(*words).stdout
    rows = json.loads(run(*words, "--json").stdout)
    assert (rows[0]["kind"], rows[0]["subjects"]) == ("overall", 5)
    assert len(run(*words, "--curves", "--csv").stdout.splitlines()) == 102


def test_a_subject_is_one_whether_stored_as_text_or_as_a_number(db):
    subjects = 7, 7.0, "7", 8
    db.insert_many([bend(50 + n, f"k{n}", subject=each) for n, each in enumerate(subjects)])
    assert db.compare(bend(30), where=CONTROLS).subjects == 2
