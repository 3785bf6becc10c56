"""The whole job with the default model and its shipped profile, on photographs that it was not fitted on."""

import pytest
from footage import at, held_out, offsets, open_memory

from shallowstream_ros import Order, Pose, Query, Search, Watch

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


def test_a_question_about_the_past_retrieves_and_is_right(patrol):
    answer = patrol[0].ask(Query("What colour was the flower?", ["purple", "blue", "orange", "white"]))
    assert (answer.text, answer.retrieved, answer.found) == ("orange", True, True)
    assert offsets(answer)[0] in (5, 20)
    assert "flag" in patrol[0].ask("What was behind the officer in uniform?").text.lower()


def test_a_question_about_now_skips_history(patrol):
    answer = patrol[0].ask("What do you see right now?")
    assert (answer.retrieved, offsets(answer), answer.evidence[0].recent) == (False, [25], True)
    assert any(word in answer.text.lower() for word in ("galax", "star", "space", "universe"))


def test_times_and_places_come_from_the_evidence(patrol):
    last = "Seen 5 s ago, from x=4.0, y=2.0 in map. Times count from the last recorded frame."
    assert patrol[0].ask("When did you last see the flower?").text == last
    assert "20 s ago, from x=1.0, y=2.0 in map." in patrol[0].ask("Where did you first see the flower?").text
    assert offsets(patrol[0].search(Search("flower", order=Order.LATEST))) == [20, 5]


def test_a_before_or_after_question_brings_the_neighbour(patrol):
    assert offsets(patrol[0].ask("What did you see after the checkerboard?"))[:2] == [10, 15]
    assert offsets(patrol[0].ask("What did you see before the officer in uniform?"))[:2] == [15, 10]


def test_a_thing_never_seen_is_not_made_up(patrol):
    answer = patrol[0].ask("What colour was the giraffe?")
    assert (answer.found, answer.text) == (False, "I have not seen that.")
    assert not patrol[0].search("piano").found
    guess = patrol[0].ask(Query("What colour was the piano?", ["black", "white"]))
    assert (guess.found, guess.text) == (False, ["black", "white"][guess.choice])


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
    assert memory.engine.parts.watcher.looks < memory.engine.parts.watcher.pairs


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
