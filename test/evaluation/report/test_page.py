"""The page in a real browser."""

import io

import numpy as np
import pytest
from browser import MARKUP, each, fits
from browser import show as show_address
from evaluation.report.samples import frame, three_cases, write_evaluation, write_memory
from PIL import Image
from stocking import stock_rounds

from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.evaluation.report.page import render


@pytest.fixture
def show(page, tmp_path):
    """Open the report on a path. By the test's end the page must have fetched nothing."""
    file = tmp_path / "report.html"

    def show(path, width=1280, **options):
        file.write_text(render(read_report(path, **options)), "utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        show_address(page, file.as_uri())

    yield show
    assert {url for url in page.fetched if not url.startswith("data:")} == {file.as_uri()}


def test_an_evaluation_shows_every_part(page, show, tmp_path):
    show(write_evaluation(tmp_path / "out", three_cases()))
    assert each(page, "dd")[:7] == ["3", "1", "1", "1.5 s", "0:55", "6", "3"]
    assert each(page, ".event strong") == ["0:00", "0:20", "0:40"]
    assert each(page, "img:not(.chart)", "e.naturalWidth") == [160] * 8
    assert each(page, ".chart", "e.naturalWidth > 0") == [True, True]
    assert each(page, "#scores td")[:4] == ["recall@1", "", "50", "2"]
    assert each(page, "#q2 .tag") == ["miss", "wrong answer", "wrong frames"]
    assert each(page, "#q2 li") == ["red expected", "blue chosen"]
    assert each(page, "#q2 .wanted strong") == ["0:20"]
    assert each(page, ".map .track", "e.getAttribute('d').split('M').length - 1") == [5]


def test_filters_and_links(page, show, tmp_path):
    show(write_evaluation(tmp_path / "out", three_cases()))

    def visible():
        return [name for name in each(page, ".card, #nothing", "e.offsetHeight && e.id") if name]

    page.click("label:has([value=miss])")
    assert visible() == ["q2"]
    page.click(".map .mark.right")
    page.wait_for_selector("#q1:target")
    assert visible() == ["q1", "q2", "q3"]
    page.fill("[type=search]", "VAN colour")
    assert visible() == ["q2"]
    page.click("label:has([value=right])")
    assert visible() == ["nothing"]


def test_the_outline_lies_on_what_matched_at_every_rotation(page, show, tmp_path):
    show(write_evaluation(tmp_path / "out", [{"evidence": [frame(1, turn)]} for turn in (0, 90, 180, 270)]))
    for number in range(1, 5):
        pixels = np.array(Image.open(io.BytesIO(page.locator(f"#q{number} img").screenshot())).convert("RGB"))
        around, region = (page.locator(f"#q{number} {part}").bounding_box() for part in ("img", ".region"))
        rows, columns = np.nonzero((pixels[..., 0] > 200) & (pixels[..., 1] < 60))
        red = [around["x"] + columns.min(), around["y"] + rows.min(), np.ptp(columns), np.ptp(rows)]
        assert red == pytest.approx([region[side] for side in ("x", "y", "width", "height")], abs=6)


def test_text_stays_text_and_fits_a_phone(page, show, tmp_path):
    evidence = [frame(1, camera=MARKUP)]
    cases = [
        {"labels": {"question": MARKUP}, "text": MARKUP, "evidence": evidence},
        {"labels": {"question": "w" * 2000, "choices": [MARKUP, "b"]}, "choice": 1, "evidence": evidence},
    ]
    show(write_evaluation(tmp_path / "<b>&.jsonl", cases), width=390)
    assert each(page, "#q1 h3, #q1 .answer, #q2 li:first-child") == [MARKUP] * 3
    assert each(page, "#q1 figure", "e.title") == [f"{MARKUP}, frame 1"]
    assert each(page, "h1") == ["<b>&.jsonl"]
    assert page.locator(".map .mark").count() == 2 and fits(page)


def test_odometry_gets_a_map_for_each_run(page, show, tmp_path):
    names = ["map"] * 2 + [MARKUP] * 4
    frames = [frame(n + 1, pose_frame=name, run=1 + n // 2) for n, name in enumerate(names)]
    show(write_memory(tmp_path / "memory", frames), number=0)
    assert each(page, "h2") == ["Map default", f"{MARKUP}, run 2", f"{MARKUP}, run 3", "Timeline"]


def test_a_rounds_report_has_its_coverage_changes_and_alerts(page, show, tmp_path, tiny_model, named_glance):
    stock_rounds(tiny_model, named_glance, tmp_path / "memory")
    show(tmp_path / "memory")
    assert each(page, "h2.name")[0].startswith("Round 2")
    assert each(page, ".coverage li") == ["yard"]
    assert each(page, ".change .tag, .change h3, .alert strong") == ["gone", "Kettle", MARKUP]
    assert each(page, ".change img", "e.src.slice(0, 15)") == ["data:image/jpeg"] * 2
    assert page.locator(".map .mark.gone").count() == 1
    show(tmp_path / "memory", number=1)
    assert each(page, ".change, .alert") == [] and each(page, ".empty") == [
        "There is no earlier round to compare with."
    ]
