import os

import pytest

from tools.screenshot import find_browser, headless


@pytest.fixture(scope="package")
def browser():
    if not find_browser():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium is on PATH")
    with headless() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file, paused. Any console message or request fails the test.

    A test's pages share one tab, which has the options of the first.
    """
    tabs, files, trouble = [], [], []

    def visit(html, **options):
        files.append(tmp_path / f"{len(files)}.html")
        files[-1].write_text(html, encoding="utf-8")
        if not tabs:
            tabs.append(tab := browser.new_page(**{"reduced_motion": "reduce", **options}))
            tab.on("console", lambda message: trouble.append(message.text))
            tab.on("pageerror", trouble.append)
            tab.on("request", lambda to: to.url == files[-1].as_uri() or trouble.append(to.url))
        tabs[0].goto(files[-1].as_uri())
        return tabs[0]

    visit.trouble = trouble
    yield visit
    tabs[0].context.close()
    assert not trouble
