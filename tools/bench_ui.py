"""How soon the app shows its first clips and a query's hits, and how smoothly the grid plays.

python -m tools.bench_ui [CLIPS | STORE]

Given a number, by default 100,000, it fills a temporary store with variations of real clips. The
app runs as `motiondb ui --readonly`, in headless Chromium at 1280 by 800, with no GPU. Times are
taken in the page, from the click until the tiles, or all figures in view, are drawn.
"""

import sys
import time
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page

from motiondb import MotionDB
from tools import variations
from tools.measuring import scratch_store
from tools.screenshot import headless, running_app

QUERIES = 20
WORDS = ("kick", "walk", "squat", "throw", "clap", "wave", "jump", "sit down", "run", "punch")

# Follows a link to `address`, if one is given. Otherwise times count from the page's request.
_SHOWN = """async address => {
  const start = address ? performance.now() : 0;
  if (address) {
    const link = document.body.appendChild(document.createElement("a"));
    link.href = address;
    link.click();
    link.remove();
  }
  const until = async done => {
    do await new Promise(requestAnimationFrame); while (!done());
    return performance.now() - start;
  };
  const inView = () => [...document.querySelectorAll(".tile canvas")].filter(canvas => {
    const { top, bottom } = canvas.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  const title = document.querySelector("#title");
  const tiles = await until(() => !document.body.ariaBusy && title.textContent);
  if (!inView().length) throw new Error(document.querySelector("#warning").innerText);
  return [tiles, await until(() => inView().every(canvas => canvas.matches(".loaded")))];
}"""
_FRAMES = """async pixels => {
  const times = [];
  while (!(times.at(-1) - times[0] > 4000)) {
    times.push(await new Promise(requestAnimationFrame));
    if (pixels) scrollBy(0, pixels);
  }
  return times;
}"""


def ask(page: Page, what: str, questions: list[dict[str, object]]) -> None:
    times = np.array([page.evaluate(_SHOWN, f"?{urlencode(each)}") for each in questions])
    (tiles, figures), slowest = np.median(times, axis=0), times.max(axis=0)
    print(
        f"  {what:<24}tiles {tiles:5.0f} ms (slowest {slowest[0]:5.0f}),"
        f"  figures {figures:5.0f} ms (slowest {slowest[1]:5.0f})"
    )


def measure(store: Path) -> None:
    with MotionDB.open(store, readonly=True) as db:
        names, labels = db.names(), list(db.info().labels)
        picks = np.random.default_rng(0).choice(names, (4, QUERIES)).tolist()
        cuts: list[dict[str, object]] = [
            {"like": c.name, "frames": f"0:{min(c.frames, round(1.5 * c.fps))}", "within": 1}
            for c in map(db.clip, picks[3])
        ]
    print(f"{len(names):,} clips")
    with headless() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        with running_app(
            store, "--readonly"
        ) as url:  # Once before, so that no kernel is compiled while timing.
            page.goto(url)
            page.evaluate(_SHOWN, None)
            for question in {"like": names[0]}, *cuts[:5], {"text": "walk"}:
                page.evaluate(_SHOWN, f"?{urlencode(question)}")
            page.goto("about:blank")
        started = time.perf_counter()
        with running_app(store, "--readonly") as url:
            print(f"  the command prints its address after {time.perf_counter() - started:.2f} s")
            for what in "opened at once", "reloaded":
                page.goto(url, wait_until="domcontentloaded")
                tiles, figures = page.evaluate(_SHOWN, None)
                print(f"  {what:<24}tiles {tiles:5.0f} ms, figures {figures:5.0f} ms")
                page.wait_for_timeout(5000)  # as a user looks, while the index is loaded
            for what, pixels in ("playing", 0), ("scrolling", 20):
                gaps = np.diff(page.evaluate(_FRAMES, pixels))
                rate, slow = 1000 / gaps.mean(), np.percentile(gaps, 99)
                print(f"  {what:<24}{rate:.0f} frames a second; 99% take under {slow:.0f} ms")
            ask(page, "more like this", [{"like": name} for name in picks[0]])
            ask(page, "for one arm", [{"like": name, "part": "right_arm"} for name in picks[1]])
            ask(page, "with a filter", [{"like": n, "where": "duration>1"} for n in picks[2]])
            ask(page, "for a range", cuts)
            ask(page, "words", [{"text": word} for word in WORDS])
            if labels:
                ask(page, "one label's clips", [{"label": label} for label in labels[:QUERIES]])
            ask(page, "the overview", [{"view": "overview"}])


def main(given: str) -> None:
    if not given.isdigit():
        return measure(Path(given))
    with scratch_store() as db:
        clips = variations.sources(("utd-mhad", "utkinect"))[0]
        db.insert_many(islice(variations.variations(clips), int(given)))
        measure(db.path)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "100000")
