"""Tabs of a real Chromium, which keep what they log and fetch."""

import pytest

from shallowstream_ros.web.driving import CHROMIUM, chromium, wait_until_shown

MARKUP = "</title></script><img src=x onerror=\"window.ran=1\"> & {{ 7 * 7 }} 'ü' 猫"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """By the test's end it must have logged no error, and have run no markup."""
    with browser.new_context(
        viewport={"width": 1280, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.errors, page.fetched = [], []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert (page.errors, page.evaluate("window.ran")) == ([], None)


def show(page, address):
    page.goto("about:blank")
    page.goto(address)
    wait_until_shown(page)


def each(page, selector, expression="e.textContent.trim()"):
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
