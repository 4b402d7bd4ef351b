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
    """Opens a page from a file, paused. Any console message or request fails the test."""
    contexts, trouble = [], []

    def visit(html, **options):
        if contexts:
            contexts[-1].close()
        file = tmp_path / f"{len(contexts)}.html"
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(**{"reduced_motion": "reduce", **options}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda to: to.url == file.as_uri() or trouble.append(to.url))
        page.goto(file.as_uri())
        return page

    visit.trouble = trouble
    yield visit
    contexts[-1].close()
    assert not trouble
