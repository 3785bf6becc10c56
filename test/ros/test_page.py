"""The page in a real browser, on the real node over DDS."""

from browser import each, show
from ros.robot import Running
from stocking import MUG, stock_rounds

from shallowstream_ros import GetImage, Rounds, Route, Scope, Things
from shallowstream_ros.web.driving import serving


def test_the_page_follows_a_node_through_a_restart(page, robot, tiny_model, named_glance, tmp_path):
    stock_rounds(tiny_model, named_glance, tmp_path)
    parameters = {
        "model": str(tiny_model),
        "glance_model": str(named_glance),
        "detector_model": "none",
        "prefill": "lazy",
        "max_tokens": 4,
        "memory_dir": str(tmp_path),
        "image_topics": ["/porch"],  # and not /front, which the memory's rounds are from
        "pose_topic": "watched/odom",
    }
    with serving("--node", "watched") as address:
        with Running("watched", parameters) as node:
            node.wait_until_ready()
            for view, part in [
                ("map?round=1", ".mark"),
                ("things", "a.thing"),
                ("changes", ".change"),
                ("ask?q=Where is the mug", ".region"),
            ]:
                show(page, f"{address}#/{view}")
                assert page.locator(part).count()
                for picture in page.locator("main img").all():  # which loads once it is in sight
                    picture.scroll_into_view_if_needed()
                    assert picture.evaluate("e => e.decode().then(() => e.naturalWidth)")
            assert each(page, ".bar > *")[0] == "No frames from /porch"
            assert [one.duration for one in node.client.call(Rounds())] == [21, 12]
            assert [one.x for one in node.client.call(Route(round=2)).waypoints] == [0, 2, 4, 6, 8]
            assert node.client.call(GetImage(2)).startswith(b"\xff\xd8")
            show(page, f"{address}#/things/{MUG}")
            page.fill("[name=name]", "pump 3")
            page.keyboard.press("Enter")
            page.wait_for_selector("h2.name:text-is('Pump 3')")
            assert [thing.id for thing in node.client.things(Things(scope=Scope(ids=[2]))).things] == [MUG]
            show(page, f"{address}#/things")
        page.wait_for_selector(".bar .bad")
        with Running("watched", parameters) as node:
            page.wait_for_selector(".bar .bad", state="detached")
            page.wait_for_selector("a.thing:has-text('Pump 3')")
            node.stock(robot, "/porch")
            page.wait_for_selector("text=1 camera sending")
            page.click("text=Show what is new")
            page.wait_for_selector("[aria-busy=false]")
            page.goto("about:blank")
