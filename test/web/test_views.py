"""The page in a real browser, on a memory's folder."""

import json
from urllib.parse import urlsplit

import pytest
from browser import MARKUP, each, fits, show
from footage import changing, open_memory, picture
from PIL import Image
from stocking import LADDER, MUG

from shallowstream_ros.web.driving import serving, wait_until_shown


@pytest.fixture(scope="module")
def address(folder):
    Image.new("L", (40, 20), 254).save(folder.parent / "hall.pgm")
    (folder.parent / "hall.yaml").write_text("{image: hall.pgm, resolution: 0.5, origin: [-3, -5, 0]}")
    with serving(
        folder, "--device", "cpu", "--max-tokens", 4, "--map", folder.parent / "hall.yaml"
    ) as address:
        yield address


@pytest.mark.parametrize("width", [1280, 390])
def test_every_view_has_an_address_fits_and_needs_no_other_host(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    for view, part in [
        ("ask", ".empty"),
        ("map", ".map"),
        ("things", "a.thing"),
        ("things/1", ".detail"),
        ("changes", ".change"),
    ]:
        show(page, f"{address}#/{view}")
        assert page.locator(part).count() and fits(page)
        assert each(page, "[aria-current=page]") == [view.split("/")[0].capitalize()]
        assert each(page, ".bar > *")[:2] == ["1 camera recorded", "Nothing waiting"]
    assert {urlsplit(url).netloc for url in page.fetched if url.startswith("http")} == {
        urlsplit(address).netloc
    }


def test_a_question_is_asked_by_keyboard_and_unused_words_are_shown(page, address):
    show(page, address)
    page.keyboard.type("Where is the mug?\n")
    page.wait_for_selector(".answer[role=status]")
    assert "Understood as: where I saw a mug" in page.inner_text("main") and page.locator(".region").count()
    assert page.url.endswith("#/ask?q=Where+is+the+mug%3F")
    page.fill("[name=question]", "Did you see the mug angrily?")
    page.keyboard.press("Enter")
    page.wait_for_selector(".unread")
    assert each(page, "main .tag, .unread mark") == ["cannot tell", "angrily"]


def test_a_picture_is_asked_with_and_another_file_is_refused(page, address, tmp_path):
    show(page, address)
    Image.fromarray(picture(3, (3000, 2000))).save(tmp_path / "wanted.png")
    page.set_input_files("[type=file]", tmp_path / "wanted.png")
    page.wait_for_selector("text=what wanted.png shows")
    page.set_input_files("[type=file]", {"name": "notes.png", "mimeType": "image/png", "buffer": b"words"})
    assert "notes.png is not a picture" in page.inner_text(".error")


def test_the_map_is_scrubbed_and_clicked_and_gives_a_goal(page, address):
    show(page, f"{address}#/map?round=1")
    assert [page.locator(f".map .{part}").count() for part in ("plan", "place", "mark")] == [1, 1, 2]
    assert page.locator(".scrubber .gaps i").count() == 1 and "1 s dropped" in page.text_content("details")
    page.focus("[type=range]")
    page.keyboard.press("ArrowRight")
    page.wait_for_selector(".moment a.thing:has-text('Mug')")
    page.click("text=Copy goal")
    page.wait_for_selector("text=Copied")
    pose = {"position": {"x": 2, "y": 0, "z": 0}, "orientation": {"x": 0, "y": 0, "z": 0, "w": 1}}
    goal = json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert goal == {"pose": {"header": {"frame_id": "map"}, "pose": pose}}

    yard = page.locator(".map .place").bounding_box()
    page.mouse.click(yard["x"] + yard["width"] / 2, yard["y"] + 0.6 * yard["height"])
    page.wait_for_selector(".moment a.thing:has-text('Ladder')")
    page.fill("[name=name]", MARKUP)
    page.keyboard.press("Enter")
    page.wait_for_selector(".place-name >> nth=1")
    assert sorted(each(page, ".place-name")) == [MARKUP, "yard"]
    page.click("button:has-text('Remove “</title>')")
    page.wait_for_selector(".place-name >> nth=1", state="detached")


def test_things_are_filtered_taught_and_exported_and_markup_stays_text(page, address):
    show(page, f"{address}#/things")
    assert each(page, "a.thing h3, a.thing q") == ["Ladder", "Mug", MARKUP]
    assert all(each(page, "a.thing img", "e.naturalWidth"))
    page.check("text=Gone too")
    page.wait_for_selector("a.thing:has-text('Kettle gone')")
    page.select_option("[aria-label=Place]", "yard")
    page.wait_for_selector("a.thing >> nth=1", state="detached")
    page.click("a.thing")
    for field, selector in (("name", "h2.name"), ("note", "dd")):
        page.fill(f"[name={field}]", MARKUP)
        page.keyboard.press("Enter")
        page.locator(selector, has_text="onerror").wait_for()
    assert page.url.endswith(f"#/things/{LADDER}") and each(page, "h2.name") == [MARKUP]
    show(page, f"{address}#/map?round=1")
    assert MARKUP in each(page, ".mark-name")
    show(page, f"{address}#/things")
    with page.expect_download() as export:
        page.click("text=Export as CSV")
    assert export.value.path().read_text("utf-8-sig").count("onerror") == 3

    show(page, f"{address}#/things/{LADDER}")
    page.click("text=Take back")
    page.wait_for_selector("h2.name:text-is('Ladder')")
    page.click("text=It is not")
    page.wait_for_selector("h2.name:text-is('Ladder')", state="detached")


def test_changes_go_by_round_and_an_alert_is_new_once(page, address):
    show(page, f"{address}#/changes")
    assert each(page, ".change .tag, .change h3, .change strong, .coverage li") == [
        "yard",
        "gone",
        "Kettle",
        "Before",
        "After",
    ]
    page.select_option("[aria-label=Round]", "1")
    page.wait_for_selector("text=no earlier round")
    page.click("text=1 new alert")
    assert each(page, ".alert strong") == [MARKUP]
    page.reload()
    page.wait_for_selector("text=Earlier alerts")


def test_a_failure_is_shown_with_its_cause(page, address):
    show(page, f"{address}#/things/99")
    assert "there is no thing 99" in page.inner_text(".error")
    assert "400" in page.errors.pop()


def test_forgetting_takes_the_pictures_off_an_open_page(page, address, folder, run):
    show(page, f"{address}#/things/{MUG}")
    assert page.locator("main img").count() == 2
    run("forget", folder, "--id", 2)
    page.wait_for_selector(".error")
    assert not page.locator("main img").count()
    assert "400" in page.errors.pop()


def test_an_empty_memory_says_so_and_one_without_poses_is_a_timeline(page, tiny_model, tmp_path):
    with (
        open_memory(tiny_model, tmp_path) as memory,
        serving(tmp_path, "--device", "cpu", "--read-only") as address,
    ):
        show(page, f"{address}#/map")
        assert "The memory is empty" in page.inner_text(".empty")
        memory.index(changing(5))
        page.click(".strip button >> nth=3")
        wait_until_shown(page)
        assert each(page, ".moment strong") == ["0:03 in"] and not page.locator(".map, .moment form").count()
        page.goto("about:blank")
