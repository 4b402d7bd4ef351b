"""The manual's examples run, and its links lead somewhere.

A page's `sh`, `console` and `python` blocks run in order, in an empty folder. Of the first two,
only the `motiondb` commands run. If this folder has a module named after the page, such as
`gait_lab.py` for `gait-lab.md`, its `prepare(folder)` first writes the files that the page uses. It
may return variables that the page takes for granted, such as an open `db`.
"""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from motiondb import MotionDB
from motiondb.ui import Server
from tests.cli.running import run

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def prepared(page, folder):
    name = page.stem.lower().replace("-", "_")
    if not (HERE / f"{name}.py").exists():
        return {}
    return import_module(f"tests.docs.{name}").prepare(folder) or {}


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if command := re.match(r"(?:\$ )?motiondb (.*)", line):
            match shlex.split(command[1], comments=True):
                case [*words, ">", file]:
                    Path(file).write_text(run(*words).stdout, "utf-8")
                case words:
                    run(*words)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    serve = Server.run  # `motiondb ui` is to start, and then to stop without a Ctrl-C
    monkeypatch.setattr(Server, "run", lambda server: (server.stop(), serve(server)))
    text = page.read_text("utf-8")
    variables = prepared(page, tmp_path)
    try:
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            if language in ("sh", "console"):
                run_commands(code)
            elif language == "python":
                above = "\n" * text.count("\n", 0, block.start(2))  # so a traceback gives the line
                exec(compile(above + code, page, "exec"), variables)
            else:
                assert language in ("text", "toml"), f"a {language!r} block would never run"
    finally:
        for value in variables.values():
            if isinstance(value, MotionDB):
                value.close()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not leads_somewhere(link, page)] == []
