"""The whole job with the default model's weights and its shipped profile."""

import pytest
from footage import at, offsets, open_memory, photo

from shallowstream_ros import Order, Pose, Query, Search, Watch

PATROL = ["motorcycle", "cat", "coffee", "astronaut", "cat", "rocket"]


@pytest.fixture(scope="module")
def patrol(real_model):
    with open_memory(real_model, max_tokens=24) as memory:
        alerts = []
        memory.watch(Watch("cat", "a cat"), alerts.append)
        memory.watch(Watch("horse", "a horse"))
        memory.watch(Watch("no umbrella", "a woman without an umbrella"))
        memory.watch(Watch("no saucer", "a cup without a saucer"))
        memory.index(
            at(5 * stop + second, photo(name), pose=Pose("map", (float(stop), 2.0, 0.0)))
            for stop, name in enumerate(PATROL)
            for second in range(5)
        )
        yield memory, alerts


@pytest.mark.parametrize(
    "text", ["motorcycle", "WHERE WAS THE MOTORBIKE", "Where did you see a red <image> bike?"]
)
def test_search_finds_the_right_frame(patrol, text):
    assert offsets(patrol[0].search(text))[0] == 0


def test_a_question_about_the_past_retrieves_and_is_right(patrol):
    answer = patrol[0].ask(Query("What colour was the motorcycle?", ["green", "blue", "red", "yellow"]))
    assert (answer.text, answer.retrieved, answer.found, offsets(answer)[0]) == ("red", True, True, 0)
    assert "coffee" in patrol[0].ask("What drink was in the cup?").text.lower()


def test_a_question_about_now_skips_history(patrol):
    answer = patrol[0].ask("What do you see right now?")
    assert (answer.retrieved, offsets(answer), answer.evidence[0].recent) == (False, [25], True)
    assert any(word in answer.text.lower() for word in ("rocket", "shuttle", "launch"))


def test_times_and_places_come_from_the_evidence(patrol):
    assert patrol[0].ask("When did you last see the cat?").text == "Seen 5 s ago, from x=4.0, y=2.0 in map."
    assert (
        patrol[0].ask("Where did you first see the cat?").text.endswith("20 s ago, from x=1.0, y=2.0 in map.")
    )
    assert offsets(patrol[0].search(Search("cat", order=Order.LATEST))) == [20, 5]


def test_a_before_or_after_question_brings_the_neighbour(patrol):
    assert offsets(patrol[0].ask("What did you see after the cup of coffee?"))[:2] == [10, 15]
    assert offsets(patrol[0].ask("What did you see before the astronaut?"))[:2] == [15, 10]


def test_a_thing_never_seen_is_not_made_up(patrol):
    answer = patrol[0].ask("What colour was the giraffe?")
    assert (answer.found, answer.text) == (False, "I have not seen that.")
    assert not patrol[0].search("piano").found
    assert patrol[0].ask(Query("What colour was the piano?", ["black", "white"])).choice in (0, 1)


def test_the_region_marks_the_thing(patrol):
    region = patrol[0].search("helmet").evidence[0].region
    assert region.x_offset + region.width / 2 > 320 and region.y_offset + region.height / 2 > 240


def test_a_watch_alerts_once_for_each_episode(patrol):
    memory, alerts = patrol
    assert [alert.evidence.offset for alert in alerts if alert.name == "no umbrella"] == [15, 20]
    changes = [(a.name, a.active, a.evidence.offset) for a in alerts if a.name != "no umbrella"]
    assert changes == [("cat", True, 5), ("cat", False, 10), ("cat", True, 20), ("cat", False, 25)]
    assert memory.watcher.looks < memory.watcher.pairs


def test_keyframes_keep_to_their_sizes_and_cold_ones_still_answer(patrol):
    memory = patrol[0]
    store, ids = memory.history.store, memory.history.ids()

    def size(key):
        return sum(len(store.blobs(table, [key]).get(key, b"")) for table in ("keys", "images", "embeddings"))

    assert max(map(size, ids)) < 125_000
    memory.history.compress(1)
    assert memory.info().cold_keyframes == 1 and size(ids[0]) < 37_000
    assert memory.ask(Query("What colour was the motorcycle?", ["green", "blue", "red"])).text == "red"
