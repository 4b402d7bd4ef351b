import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from motiondb import MotionDB
from motiondb.demo import ACTIONS, perform
from motiondb.ui import Server
from tests.clips import from_joints
from tests.ui.samples import NASTY, long_take
from tests.view.conftest import browser  # noqa: F401


@contextmanager
def serving(db, **options):
    server = Server(db, **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    """More clips than one answer holds. A test that changes a label puts it back."""
    clips = [perform(action, performer=n) for action in ACTIONS for n in range(3)]
    walk = perform("walk", performer=3)
    nasty = walk.replace(name=NASTY, label=NASTY, meta={NASTY: NASTY})
    fillers = [
        from_joints(walk.body.joints[n % 40 :][:8] * (1 + n / 500), name=f"zz/{n:03}")
        for n in range(130)
    ]
    with MotionDB.open(tmp_path_factory.mktemp("ui") / "lab.mdb") as db:
        assert not db.insert_many([*clips, nasty, long_take(), *fillers]).failed
        yield db


@pytest.fixture(scope="package")
def server(lab):
    with serving(lab) as server:
        yield server


@pytest.fixture(scope="package")
def tab(browser, server):  # noqa: F811
    page = browser.new_page(viewport={"width": 1100, "height": 700}, reduced_motion="reduce")
    page.set_default_timeout(120_000)  # kernels may have to be compiled
    expect.set_options(timeout=60_000)
    yield page
    expect.set_options(timeout=None)
    page.context.close()


@pytest.fixture
def page(tab, server):
    """The shared tab. A console message, or a request to anywhere else, fails the test."""
    trouble = []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error),
        "request": lambda to: to.url.startswith((server.url, "blob:")) or trouble.append(to.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.set_viewport_size({"width": 1100, "height": 700})
    assert not trouble
