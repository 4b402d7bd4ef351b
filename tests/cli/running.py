"""Running the command line, in this process or in another."""

import json
import subprocess
import sys

from click.testing import CliRunner

from motiondb import MotionDB
from motiondb.cli import main
from tests.clips import library

COMMAND = [sys.executable, "-m", "motiondb"]


def run(*words, status=0, stdin=None):
    result = CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(*words):
    return json.loads(run(*words, "--json").stdout)


def listed(store, *words):
    return [clip["name"] for clip in records("list", store, *words)]


def refusal(*words, status=1):
    """The one line with which a command fails."""
    result = run(*words, status=status)
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert line.startswith("Error: ")
    assert not result.stdout
    return line


def imported_by(*words):
    """The top-level packages that a command loads."""
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, words)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def stock(path, motions=None):
    """A store of `motions`; by default each action by two performers, as in `squat_p2_t1`."""
    with MotionDB.open(path) as db:
        assert not db.insert_many(library() if motions is None else motions).failed
    return path
