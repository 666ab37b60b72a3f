"""Fixtures for headless Chromium."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import require

_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        with closing(
            playwright.chromium.launch(executable_path=program, args=_FLAGS.split())
        ) as it:
            yield it


@pytest.fixture
def page(browser):
    problems = []
    with closing(browser.new_page()) as page:
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        yield page
    assert problems == []
