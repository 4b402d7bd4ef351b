import csv

import pytest

from motiondb.demo import perform
from motiondb.formats import write
from tests.cli.running import records, refusal, run

CUT = "--name", "session1", "--frames", "600:840"


def test_ranges_come_in_frames_seconds_and_the_sources_numbers(sessions):
    store = sessions[0].path
    first, *rest = records("find", store, *CUT, "-k", 3)
    assert len(rest) == 2
    assert first == {
        **{"name": "session1", "start": 600, "stop": 840, "start_seconds": 5, "stop_seconds": 7},
        **{"source_first": 901, "source_last": 1140, "score": 1, "distance": 0},
        **{"mirrored": False, "label": None, "meta": {"subject": "s1"}},
    }
    heading, line, *_ = run("find", store, *CUT).stdout.splitlines()
    assert heading.split()[:4] == ["name", "frames", "seconds", "source"]
    assert line.split()[:4] == ["session1", "600:840", "5.00-7.00", "901-1140"]
    row, *_ = csv.DictReader(run("find", store, *CUT, "--csv").stdout.splitlines())
    assert (row["source_first"], float(row["stop_seconds"])) == ("901", pytest.approx(7))


def test_a_file_with_options_and_a_page(sessions, tmp_path):
    write(perform("kick_left", performer=7), query := tmp_path / "kick.bvh")
    options = "--part", "left_leg", "--mirror", "--where", "subject=s2", "-k", 2
    hits = records("find", sessions[0].path, query, *options, "--html", tmp_path / "hits.html")
    assert {(hit["name"], hit["mirrored"]) for hit in hits} == {("session2", m) for m in (0, 1)}
    assert "session2" in (tmp_path / "hits.html").read_text(encoding="utf-8")


def test_a_pose_no_hits_and_a_range_past_the_end(sessions):
    words = "find", sessions[0].path, "--name", "session0", "--frames"
    (hit,) = records(*words, "200:201", "-k", 1)
    assert (hit["name"], hit["start"], hit["stop"]) == ("session0", 200, 201)
    assert "No clip matches" in run(*words, "0:60", "--where", "subject=nobody").stderr
    assert "has no frames" in refusal(*words, "0:99999")
