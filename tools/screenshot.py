"""Make the README's picture of the viewer from the demo's synthetic clips.

python -m tools.screenshot [docs/images/viewer.png]
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from motiondb import MotionDB, view
from motiondb.demo import ACTIONS, perform

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
_OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync")


def find_browser() -> str | None:
    """The program that MOTIONDB_BROWSER names, or a Chromium on PATH. None is ever downloaded."""
    return os.environ.get("MOTIONDB_BROWSER") or next(
        filter(None, map(shutil.which, _PROGRAMS)), None
    )


@contextmanager
def headless() -> Iterator[Browser]:
    if not (program := find_browser()):
        raise SystemExit("no Chromium is on PATH; install one, or name it in MOTIONDB_BROWSER")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_OFFLINE) as browser,
    ):
        yield browser


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, headless() as browser:
        with MotionDB.open(Path(folder, "demo.mdb")) as db:
            db.insert_many(perform(action, performer=n) for action in ACTIONS for n in (1, 2))
            hits = db.search(perform("kick_left"), part="left_leg", k=4, mirror=True)
            file = Path(folder, "hits.html")
            file.write_text(view.hits_page(hits, db.get), encoding="utf-8")
        page = browser.new_page(
            viewport={"width": 1280, "height": 436},
            reduced_motion="reduce",
        )
        page.goto(file.as_uri())
        page.locator("#scrub").fill(f"{hits.query.duration / 2:.2f}")
        page.locator("#scrub").blur()
        target.parent.mkdir(parents=True, exist_ok=True)
        page.screenshot(path=target)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "docs/images/viewer.png"))
