"""Make the pictures of the app and the viewer from the demo's synthetic clips.

python -m tools.screenshot [docs/images]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

_MOTIONDB = (sys.executable, "-m", "motiondb")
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


@contextmanager
def running_app(store: Path, *options: str) -> Iterator[str]:
    """The address of `motiondb ui`, in a process of its own."""
    command = [*_MOTIONDB, "ui", str(store), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert app.stdout
            yield app.stdout.readline().strip()
        finally:
            app.terminate()


def main(images: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, headless() as browser:
        store, hits = Path(folder, "demo.mdb"), Path(folder, "kicks.html")
        limb = "--part", "left_leg", "--mirror", "-k", "4", "--html", hits
        for words in ("demo", folder), ("search", store, Path(folder, "kick.bvh"), *limb):
            subprocess.run([*_MOTIONDB, *words], check=True, stdout=subprocess.DEVNULL)

        page = browser.new_page(viewport={"width": 1280, "height": 430}, reduced_motion="reduce")
        page.goto(hits.as_uri())
        page.locator("#scrub").fill("0.95")
        page.locator("#scrub").blur()
        page.screenshot(path=images / "viewer.png")

        with running_app(store) as url:
            page = browser.new_page(
                viewport={"width": 1280, "height": 620},
                device_scale_factor=1.5,
                reduced_motion="reduce",
            )
            page.set_default_timeout(120_000)
            page.goto(url)
            page.locator("#labels input").first.wait_for()
            page.locator("#files").set_input_files(Path(folder, "kick.bvh"))
            page.get_by_label("Mirror images too").check()
            page.get_by_text("mirrored").first.wait_for()
            page.locator(".tile canvas.loaded").nth(9).wait_for()
            page.locator(".tile").nth(4).hover()
            page.screenshot(path=images / "app.png")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "docs/images"))
