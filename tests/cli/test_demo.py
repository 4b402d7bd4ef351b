import os
import re
import subprocess
from pathlib import Path

from motiondb.cli.shell import split
from tests.cli.running import COMMAND, refusal, run


def test_the_demo_runs_twice_and_keeps_what_was_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = run("demo").stdout
    _, _, limb, body = first.split("\n\n")[:4]
    assert "synthetic" in first.splitlines()[0]
    assert limb.splitlines()[3].split()[3] == "kick_left"
    assert body.splitlines()[3].split()[3] == "squat"
    assert "squat_p1_t1" in (tmp_path / "motiondb-demo" / "hits.html").read_text("utf-8")
    assert split(first.splitlines()[-1]) == ["motiondb", "ui", str(Path("motiondb-demo/demo.mdb"))]
    for line in re.findall(r"(?m)^  motiondb ((?:search|overview|train|classify) .*)", first):
        assert run(*split(line)).stdout

    query = tmp_path / "motiondb-demo" / "kick.bvh"
    mine = (tmp_path / "motiondb-demo" / "squat.bvh").read_bytes()
    query.write_bytes(mine)
    assert body in run("demo").stdout
    assert query.read_bytes() == mine


def test_the_demo_leaves_a_users_folder_alone(tmp_path):
    (tmp_path / "README.txt").write_text("mine")
    assert "new folder" in refusal("demo", tmp_path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("README.txt", "mine")
    ]


def test_the_demo_writes_its_page_although_nobody_reads_the_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        subprocess.run([*COMMAND, "demo", tmp_path], stdout=closed, check=False)
    assert (tmp_path / "hits.html").read_text().rstrip().endswith("</html>")
