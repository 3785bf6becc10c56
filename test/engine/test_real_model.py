"""The whole job with the default model and its shipped profile, on photographs that it was not fitted on."""

import cv2
import pytest
from footage import START, at, held_out, offsets, open_memory, photo

from shallowstream_ros import Find, Order, Pose, Query, Retrieval, Scope, Search, VisualMemory, Watch
from shallowstream_ros.types import SECOND

PATROL = ["pagoda", "flower", "chessboard", "officer", "flower", "galaxies"]


@pytest.fixture(scope="module")
def patrol(real_model):
    with open_memory(real_model, max_tokens=24, glance_model="") as memory:
        alerts = []
        memory.watch(Watch("flower", "a flower"), alerts.append)
        memory.watch(Watch("horse", "a horse"))
        memory.watch(Watch("no umbrella", "a person without an umbrella"))
        memory.watch(Watch("no hat", "a person without a hat"))
        memory.index(
            at(5 * stop + second, held_out(name), pose=Pose("map", (float(stop), 2.0, 0.0)))
            for stop, name in enumerate(PATROL)
            for second in range(5)
        )
        yield memory, alerts


@pytest.mark.parametrize(
    "text", ["pagoda", "WHERE WAS THE TEMPLE", "Where did you see a Chinese <image> tower?"]
)
def test_search_finds_the_right_frame(patrol, text):
    assert offsets(patrol[0].search(text))[0] == 0


def test_a_question_about_the_past_retrieves_and_is_right(patrol, monkeypatch):
    answer = patrol[0].ask(Query("What colour was the flower?", ["purple", "blue", "orange", "white"]))
    assert (answer.text, answer.retrieved, answer.found) == ("orange", True, True)
    assert offsets(answer)[0] in (5, 20)
    judge = patrol[0].engine.parts.judge  # the next reply is about as sure as the least that is given
    monkeypatch.setattr(judge, "confidences", judge.confidences.model_copy(update={"least_to_describe": 0.8}))
    assert "flag" in patrol[0].ask("What was behind the officer in uniform?").text.lower()


def test_a_question_about_now_skips_history(patrol):
    answer = patrol[0].ask("What do you see right now?")
    assert (answer.retrieved, offsets(answer), answer.evidence[0].recent) == (False, [25], True)
    assert any(word in answer.text.lower() for word in ("galax", "star", "space", "universe"))


def test_every_camera_is_looked_at_for_a_thing_in_view_now(patrol):
    settings, models = patrol[0].shared.settings, patrol[0].models
    with VisualMemory(settings.replace(max_evidence=2), models=models) as memory:
        memory.index(at(n / 10, held_out(name), f"/camera{n}") for n, name in enumerate(PATROL[:4]))
        for question in ("Can you see a pagoda right now?", "What colour is the pagoda right now?"):
            answer = memory.ask(Query(question, retrieval=Retrieval.NEVER))
            assert (answer.seen > 0.9, answer.evidence[0].camera) == (True, "/camera0")
            assert len(answer.evidence) <= 2


def test_times_and_places_come_from_the_evidence(patrol):
    last = "Seen 5 s ago, from x=4.0, y=2.0 in map. Times count from the last recorded frame."
    assert patrol[0].ask("When did you last see the flower?").text == last
    assert "20 s ago, from x=1.0, y=2.0 in map." in patrol[0].ask("Where did you first see the flower?").text
    assert offsets(patrol[0].search(Search("flower", order=Order.LATEST))) == [20, 5]


def test_a_before_or_after_question_brings_the_neighbour(patrol):
    after = patrol[0].ask("What did you see after the checkerboard?")
    assert offsets(after) == [15, 10] and after.text.startswith("After that, 14 s ago: ")
    assert offsets(patrol[0].ask("What did you see before the officer in uniform?")) == [10, 15]
    assert not patrol[0].ask("What came before the pagoda?").found
    choice = patrol[0].ask(Query("What did you see after the checkerboard?", ["a person", "a dog"]))
    assert offsets(choice)[:2] == [10, 15]


def test_a_thing_never_seen_is_not_made_up(patrol):
    answer = patrol[0].ask("What colour was the giraffe?")
    assert (answer.found, answer.text) == (False, "I have not seen that.")
    assert not patrol[0].search("piano").found
    guess = patrol[0].ask(Query("What colour was the piano?", ["black", "white"]))
    assert (guess.found, guess.text) == (False, ["black", "white"][guess.choice])


def test_sightings_have_their_spans_and_come_in_the_order_asked_for(patrol):
    def spans(order, **more):
        found = patrol[0].find(Find("a flower", order=order, **more)).sightings
        assert all(0.5 <= sighting.confidence < 1 for sighting in found)
        return [((s.start_ns - START) // SECOND, (s.end_ns - START) // SECOND) for s in found]

    assert spans(Order.EARLIEST) == [(5, 9), (20, 24)]
    assert spans(Order.LATEST, max_results=1) == [(20, 24)]
    assert spans(Order.NEAREST, scope=Scope(near=(0, 2, 0), radius=9)) == [(5, 9), (20, 24)]
    assert spans(Order.NEAREST) == [(20, 24), (5, 9)]
    (seen,) = patrol[0].find("a pagoda").sightings
    assert (seen.position, seen.goal) == (None, Pose("map", (0.0, 2.0, 0.0)))


@pytest.mark.parametrize("thing", ["a red toolbox", "a blue flower", "蓝色的花"])
def test_what_is_only_alike_has_no_sighting(patrol, thing):
    assert patrol[0].find(thing).sightings == ()


def test_a_picture_finds_its_thing(patrol):
    def found(picture, text=""):
        example = cv2.imencode(".png", picture[..., ::-1])[1].tobytes()
        return [sighting.evidence.offset for sighting in patrol[0].find(Find(text, example)).sightings]

    assert found(held_out("officer")[40:330, 150:500][:, ::-1]) == [15]
    assert found(held_out("officer")[40:330, 150:500], "a horse") == found(photo("coffee")) == []


@pytest.mark.parametrize(
    ("question", "found", "start"),
    [
        ("Did you see a flower?", True, "Yes. Seen "),
        ("Did you see a flower in the last 3 seconds?", False, "No, I have not seen that."),
        ("Have you seen a piano or a flower?", True, "Yes. As for a flower"),
        ("Have you seen a piano or a giraffe?", False, "No. I have not seen a piano. I have not seen"),
        ("Was there a pagoda near x=5, y=2?", False, "No, I have not seen that."),
        ("How many times did you see a flower?", True, "2 times. Last seen 5 s ago"),
        ("How long was the flower in view?", True, "In view for 8 s in all, over 2 sightings."),
        ("Which came first, the officer or the pagoda?", True, "I saw a pagoda first, 29 s ago, and an "),
        ("Did you see the pagoda after the officer?", True, "No. I saw a pagoda first"),
        ("Which came first, the pagoda or the piano?", False, "I have not seen a piano."),
        ("Can you see a flower right now?", False, "No, I do not see that in the last"),
        ("Where were you 12 seconds ago?", True, "I was at x=3.0, y=2.0 in map"),
        ("Did you see a flower this morning?", False, "I cannot tell: I cannot place 'this morning'"),
        ("Why is the sky blue?", False, "I cannot tell: "),
        ("Where was it?", False, "I cannot tell: I do not know what"),
        ("What changed?", False, "I cannot tell: I have no earlier round"),
        ("你看到过花吗", True, "是的"),
        ("你看到过钢琴吗", False, "没有"),
        ("花是什么颜色的", False, "我无法判断"),
    ],
)
def test_each_kind_of_question_gets_its_own_reply(patrol, question, found, start):
    answer = patrol[0].ask(question)
    assert (answer.found, answer.text[: len(start)]) == (found, start)
    assert answer.seen < 1 and (answer.seen >= 0.5) == found


def test_a_follow_up_is_about_the_last_answers_frame(patrol):
    first = patrol[0].ask("Where did you first see the flower?")
    assert "orange" in patrol[0].ask(Query("What colour was it?").about(first)).text.lower()
    assert patrol[0].ask(Query("When was that?").about(first)).text.startswith("Seen 20 s ago")


def test_a_summary_has_a_line_for_each_scene_and_describes_each_once(patrol, monkeypatch):
    summary = patrol[0].ask("What did you see in the last 13 seconds?").text
    assert [line.split(":")[0] for line in summary.splitlines()] == ["14 s ago", "9 s ago", "4 s ago"]
    assert "flower" in summary.splitlines()[1]
    monkeypatch.setattr(patrol[0].engine.parts.answerer, "generate", None)
    assert patrol[0].ask("What did you see in the last 13 seconds?").text == summary


def test_the_region_marks_the_thing(patrol):
    region = patrol[0].search("American flag").evidence[0].region
    assert region.width and region.x_offset + region.width / 2 < 240


def test_a_watch_alerts_once_for_each_episode(patrol):
    memory, alerts = patrol
    assert [alert.evidence.offset for alert in alerts if alert.name == "no umbrella"] == [15, 20]
    changes = [(a.name, a.active, a.evidence.offset) for a in alerts if a.name != "no umbrella"]
    assert changes == [
        ("flower", True, 5),
        ("flower", False, 10),
        ("flower", True, 20),
        ("flower", False, 25),
    ]
    counts = memory.engine.parts.watcher.counts()["flower"]
    assert (counts.checked, counts.missed) == (6, 0) and 2 <= counts.looked_at < 6


def test_keyframes_keep_to_their_sizes_and_cold_ones_still_answer(patrol):
    memory = patrol[0]
    store, ids = memory.engine.parts.store, memory.engine.parts.store.ids()

    def size(key):
        tables = ("keys_glance", "pointers", "keys_shallow", "images", "embeddings")
        return sum(len(store.blobs(table, [key]).get(key, b"")) for table in tables)

    assert 120_000 < max(map(size, ids)) < 148_000
    memory.engine.parts.retention.step(1)
    assert memory.info().cold_keyframes == 1 and size(ids[0]) < 46_000
    assert memory.ask(Query("What was the pagoda next to?", ["a desert", "a lake", "a car"])).text == "a lake"
