import os
import stat
import sys
from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.document import Document

from motiondb import MotionDB
from motiondb.cli import prompt
from motiondb.cli.shell import Shell, split
from motiondb.demo import perform
from motiondb.integrity.erasure import history_file
from tests.cli.running import listed, run, stock


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"walk": "s1/slow walk", "run": "s1/run", "jump": "s2/jump"}
    return stock(tmp_path / "lab.mdb", [perform(a).replace(name=n) for a, n in names.items()])


def test_piped_commands_share_one_open_store(store, monkeypatch):
    opened, original = [], MotionDB.open
    monkeypatch.setattr(MotionDB, "open", lambda *a, **k: opened.append(a) or original(*a, **k))
    script = f"""
        # a comment
        update 's1/slow walk' --rename walk
        motiondb delete '{store}' s2/jump
        list --names
        exit
        delete walk
    """
    assert run("shell", store, stdin=script).stdout.endswith("s1/run\nwalk\n")
    assert len(opened) == 1
    assert listed(store) == ["s1/run", "walk"]


def test_errors_and_ctrl_c_do_not_end_it(store, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MotionDB, "info", interrupted)
    script = "serch\nlist --bogus\ninfo absent\nlist 'open\ndemo\ninfo\nlist --names\n"
    result = run("shell", store, stdin=script, status=1)
    assert len(result.stderr.splitlines()) == 6
    assert "s1/run" in result.stdout


def test_a_script_may_be_saved_on_windows(store):
    script = b"\xef\xbb\xbfupdate s1/run --rename caf\xc3\xa9\r\ninfo caf\xe9\r\nlist --names\r\n"
    result = run("shell", store, stdin=script, status=1)
    assert len(result.stderr.splitlines()) == 1
    assert "café" in result.stdout.splitlines()


def test_a_scripts_next_line_confirms_nothing(store):
    result = run("shell", store, stdin="delete --where label=run\ny\n", status=1)
    assert "--yes" in result.stderr
    assert len(listed(store)) == 3


def test_help_leaves_the_store_out(store):
    text = run("shell", store, stdin="help\nhelp export\n").stdout
    assert "Usage: export [OPTIONS] NAME" in text
    assert "lab.mdb" not in text


def test_windows_paths_survive():
    line = r'add C:\new\take#1.bvh "\\lab\gait data\" --where age>=4'
    assert split(line) == ["add", r"C:\new\take#1.bvh", "\\\\lab\\gait data\\", "--where", "age>=4"]


@given(st.text("a '\"\\#", min_size=1))
def test_a_completed_name_reads_back(name):
    completer = prompt.Completions(Shell(Path("lab.mdb"), None), db=[name])
    (completed,) = completer.get_completions(Document("info "), None)
    assert split(completed.text) == [name]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sea", ["search"]),
        ("search --mir", ["--mirror"]),
        ("search --mirror --part torso,left_l", ["torso,left_leg"]),
        ("search --name ", ["s1/", "s2/"]),
        ("delete s2/jump s1/", ["s1/run", "'s1/slow walk'"]),
        ("info 's1/slow w", ["'s1/slow walk'"]),
        ("list --where su", ["subject"]),
        ("list --where label=w", ["label=walk"]),
        ("update s1/run --no-meta s", ["subject"]),
        ("export --frames 1:9 s1/run la", [f"lab.mdb{os.sep}"]),
        ("search --html la", [f"lab.mdb{os.sep}"]),
        ("search --export la", [f"lab.mdb{os.sep}"]),
        ("search --format g", ["glb"]),
        ("search absent/", []),
        ("nonsense ", []),
    ],
)
def test_completion(store, line, offered):
    with MotionDB.open(store) as db:
        completer = prompt.Completions(Shell(store, db), db)
        assert [each.text for each in completer.get_completions(Document(line), None)] == offered


@pytest.mark.skipif(sys.platform == "win32", reason="there the profile folder is private")
def test_history_is_kept_for_its_user_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(click, "get_app_dir", lambda name: tmp_path / name)
    prompt.history(tmp_path).append_string("delete patient-17")
    assert list(prompt.history(tmp_path).load_history_strings()) == ["delete patient-17"]
    assert stat.S_IMODE(history_file(tmp_path).stat().st_mode) == 0o600
