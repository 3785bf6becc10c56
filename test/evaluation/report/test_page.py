"""The page in a real browser."""

import io

import numpy as np
import pytest
from browser import CHROMIUM, Browser
from evaluation.report.samples import MARKUP, frame, three_cases, write_evaluation, write_memory
from PIL import Image

from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.evaluation.report.page import render

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open the report on a path. By the test's end the page must have fetched nothing and logged nothing."""
    page = tmp_path / "report.html"

    def show(path, width=1280):
        page.write_text(render(read_report(path)), "utf-8")
        browser.open(page, width)

    yield show
    urls = [event["request"]["url"] for event in browser.reported("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]
    assert browser.reported("Log.entryAdded") + browser.reported("Runtime.exceptionThrown") == []


def test_an_evaluation_shows_every_part(browser, show, tmp_path):
    show(write_evaluation(tmp_path / "out", three_cases()))
    assert browser.each("dd")[:7] == ["3", "1", "1", "1.5 s", "0:55", "6", "3"]
    assert browser.each(".event strong") == ["0:00", "0:20", "0:40"]
    assert browser.each("img", "e.naturalWidth") == [160] * 8
    assert browser.each("#scores td")[:4] == ["recall@1", "", "50", "2"]
    assert browser.each("#q2 .tag") == ["miss", "wrong answer", "wrong frames"]
    assert browser.each("#q2 li") == ["red expected", "blue chosen"]
    assert browser.each("#q2 .wanted strong") == ["0:20"]
    assert browser.each(".track", "e.points.length") == [2] * 5
    heights = np.array(browser.each("#latency a:first-of-type rect", "e.height.baseVal.value"))
    assert 1500 * heights / heights.sum() == pytest.approx([1, 20, 9, 400, 1070], abs=0.1)


def test_filters_and_links(browser, show, tmp_path):
    show(write_evaluation(tmp_path / "out", three_cases()))

    def visible():
        return [name for name in browser.each(".card, #nothing", "e.offsetHeight && e.id") if name]

    browser.click("label:has([value=miss])")
    assert visible() == ["q2"]
    browser.click(".map .mark.right")
    assert (visible(), browser.each(":target", "e.id")) == (["q1", "q2", "q3"], ["q1"])
    browser.click("[type=search]")
    browser.send("Input.insertText", text="VAN colour")
    assert visible() == ["q2"]
    browser.click("label:has([value=right])")
    assert visible() == ["nothing"]


def test_the_outline_lies_on_what_matched_at_every_rotation(browser, show, tmp_path):
    show(write_evaluation(tmp_path / "out", [{"evidence": [frame(1, turn)]} for turn in (0, 90, 180, 270)]))
    for number in range(1, 5):
        around = browser.box(f"#q{number} img")
        region = browser.each(f"#q{number} .region", "e.getBoundingClientRect().toJSON()")[0]
        pixels = np.array(Image.open(io.BytesIO(browser.screenshot())).convert("RGB"))
        top, bottom = round(around["top"]), round(around["bottom"])
        rows, columns = np.nonzero((pixels[top:bottom, :, 0] > 200) & (pixels[top:bottom, :, 1] < 60))
        red = [columns.min(), top + rows.min(), columns.max(), top + rows.max()]
        assert red == pytest.approx([region[side] for side in ("left", "top", "right", "bottom")], abs=5)


def test_text_stays_text_and_fits_a_phone(browser, show, tmp_path):
    evidence = [frame(1, camera=MARKUP, pose_frame=MARKUP)]
    cases = [
        {"labels": {"question": MARKUP}, "text": MARKUP, "evidence": evidence},
        {"labels": {"question": "w" * 2000, "choices": [MARKUP, "b"]}, "choice": 1, "evidence": evidence},
    ]
    show(write_evaluation(tmp_path / "<b>&.jsonl", cases), width=400)
    assert browser.each("#q1 h3, #q1 .answer, #q2 li:first-child") == [MARKUP] * 3
    assert browser.each("#q1 figure", "e.title") == [f"{MARKUP}, frame 1"]
    assert browser.each("h1") == ["<b>&.jsonl"]
    assert browser.value("[document.scripts.length, document.images.length, window.ran]") == [1, 5, None]
    assert browser.value("document.documentElement.scrollWidth") <= 400


def test_a_memory_shows_its_cameras_events_and_path(browser, show, tmp_path):
    frames = [frame(n, camera="/back" if n < 3 else MARKUP, pose_frame=MARKUP) for n in range(1, 7)]
    show(write_memory(tmp_path / "memory", frames))
    assert browser.each(".lanes span") == ["/back", MARKUP, ""]
    assert browser.each("h2") == [f"Path in {MARKUP}, run 1", "Timeline"]
    browser.click(".bar.even")
    assert browser.each(".event:target strong") == ["0:40"]
