"""A real Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import need


@contextmanager
def chromium():
    program = need("chromium")  # First, since on a bare machine Playwright's driver cannot even start.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()
