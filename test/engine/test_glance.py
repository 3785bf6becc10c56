"""Glances, and the shallow prefill as work that can wait. The models are small and random."""

import itertools

import pytest
from footage import at, changing, offsets, on_disk, open_memory, picture

from shallowstream_ros import Query, Scope, Search
from shallowstream_ros.benchmarks.random_weights import save_random_siglip
from shallowstream_ros.engine import cpu_share, models
from shallowstream_ros.errors import ModelError
from shallowstream_ros.ingest import indexer
from shallowstream_ros.questions.gate import MOST_SWAY, sway
from shallowstream_ros.store import backlog


@pytest.fixture
def opened(tiny_model, tiny_glance, tmp_path):
    return lambda **settings: open_memory(
        tiny_model, tmp_path / "memory", **{"glance_model": str(tiny_glance), **settings}
    )


@pytest.fixture
def views(monkeypatch):
    """Three views, each in three keyframes that differ by a small square."""
    monkeypatch.setattr(indexer, "_SAME_VIEW", 0.99)  # a random model finds all pictures much alike
    frames = []
    for view, corner in itertools.product(range(3), range(3)):
        image = picture(view)
        image[:8, 20 * corner : 20 * corner + 8] ^= 128
        frames.append(at(len(frames), image))
    return frames


def prefilled(memory):
    return sorted(memory.engine.parts.store.keyed("shallow"))


@pytest.mark.parametrize(
    ("prefill", "expected"), [("lazy", []), ("auto", [1, 4, 7]), ("all", [*range(1, 10)])]
)
def test_every_keyframe_is_searchable_whichever_get_the_prefill(opened, views, prefill, expected):
    with opened(prefill=prefill) as memory:
        memory.index(views)
        info = memory.info()
        assert (prefilled(memory), info.backlog, info.cold_keyframes) == (expected, 9 - len(expected), 0)
        found = memory.search(Search("mug", max_results=99)).evidence
        assert sorted(e.id for e in found) == [*range(1, 10)] and all(e.region.width for e in found)
    with opened(read_only=True, glance_model="") as reader:
        assert reader.search(Search("mug", max_results=99)).evidence == found
        assert reader.info().searchable_ms > 0


def test_a_search_gives_each_moment_once_before_any_twice(opened, views):
    with opened() as memory:
        memory.index(views)
        assert sorted(offset // 3 for offset in offsets(memory.search(Search("mug", max_results=3)))) == [
            0,
            1,
            2,
        ]


def test_the_backlog_outlasts_a_restart_and_gives_the_most_novel_first(opened, views):
    with opened(prefill="lazy") as memory:
        memory.index(views)
        order = backlog.waiting(memory.engine.parts.store, 9, distinct=False)
        assert order[0] == 1 and sorted(order[:3]) == [1, 4, 7]
    with opened(prefill="all") as memory:
        memory.index([])
        assert memory.info().backlog == 0 and len(prefilled(memory)) == 9


def test_a_question_leaves_the_memory_as_it_was_and_runs_the_tower_once(opened, views, monkeypatch):
    question = Query("What was it?", scope=Scope(ids=[5]))
    with opened(prefill="lazy") as memory:
        memory.index(views)
        first = memory.ask(question)
        assert (first.evidence[0].id, prefilled(memory), memory.info().backlog) == (5, [], 9)
        with opened(read_only=True) as reader:
            assert reader.ask(question).text == first.text
        monkeypatch.setattr(
            memory.engine.parts.models.backbone, "encode", lambda *_: pytest.fail("the tower ran again")
        )
        assert memory.ask(question).text == first.text


def test_of_two_frames_that_are_as_good_an_answer_takes_the_ready_one(opened, views):
    with opened() as memory, memory.engine.parts.toolkit() as tools:
        memory.index(views)
        assert tools.finder.best_of([(6, 0.5), (5, 0.5), (4, 0.5)]).id == 4
        assert tools.finder.best_of([(6, 9.0), (5, 0.5), (4, 0.5)]).id == 6


def test_an_old_memory_is_searched_whole_while_it_gains_glances(opened):
    with opened(glance_model="none") as memory:
        memory.index(changing(6))
    with opened() as memory:
        memory.shared.paused = True  # or the loop adds glances of its own between a search's steps
        for gained in range(1, 7):
            assert sorted(offsets(memory.search("mug"))) == [*range(6)]
            list(memory.engine.background._glance_at_old())
            assert sorted(memory.engine.parts.store.keyed("glance")) == [*range(7 - gained, 7)]
        assert not memory.engine.parts.backfill.waiting
        assert sorted(offsets(memory.search("mug"))) == [*range(6)]


def test_a_reader_without_glances_stops_once_its_writer_adds_them(opened):
    with opened(glance_model="none") as writer:
        writer.index(changing(2))
    with opened(read_only=True) as reader:
        assert sorted(offsets(reader.search("mug"))) == [0, 1]
        with opened(prefill="lazy") as writer:
            writer.index(changing(2, first=2))
        with pytest.raises(ModelError, match="open it again"):
            reader.search("mug")


def test_without_the_default_glance_model_it_warns_and_catches_up(opened, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(models, "DEFAULT_GLANCE_MODEL", "/no/such/model")
    with opened(glance_model="") as memory:
        memory.index(changing(2))
        assert "download /no/such/model with `shallowstream doctor --download`" in caplog.text
    with opened(prefill="lazy") as memory:
        memory.index(changing(2, first=2))
        assert sorted(offsets(memory.search("mug"))) == [0, 1, 2, 3]
    with pytest.raises(ModelError, match="'/misspelt' is not a folder"):
        opened(glance_model="/misspelt")
    other = save_random_siglip(
        tmp_path / "other",
        {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1},
        32,
    )
    with pytest.raises(ModelError, match=f"cannot be used with '{other}'"):
        opened(glance_model=str(other))


def test_a_cold_keyframe_keeps_its_glance_and_forgetting_takes_that_too(opened, views, tmp_path):
    with opened() as memory:
        memory.index([at(3 * n, n) for n in range(8)])
        store = memory.engine.parts.store
        with store.database.transaction() as sql:
            sql.execute("UPDATE keyframes SET novelty = 1")
        memory.engine.parts.retention.step(1)
        assert (memory.info().cold_keyframes, 1 in prefilled(memory), 1 in store.keyed("glance")) == (
            1,
            False,
            True,
        )
        assert memory.ask(Query("What was it?", scope=Scope(ids=[1]))).evidence[0].id == 1
        secrets = [store.blobs(table, [2])[2] for table in ("keys_glance", "pointers")]
        memory.forget(Scope(ids=[2]))
        assert not any(on_disk(tmp_path / "memory", secret) for secret in secrets)


def test_evidence_sways_the_gate_within_bounds():
    assert sway(now=3, best=3) < 0 < sway(now=0, best=1) < sway(now=-3, best=5) == MOST_SWAY


def test_spare_work_keeps_to_its_share_and_requests_do_not_count(monkeypatch):
    now = {"wall": 0.0, "cpu": 0.0}
    monkeypatch.setattr(cpu_share.time, "monotonic", lambda: now["wall"])
    monkeypatch.setattr(cpu_share.time, "process_time", lambda: now["cpu"])
    monkeypatch.setattr(cpu_share.os, "sched_getaffinity", lambda _: {0, 1})
    limit, spare = cpu_share.CpuShare(lambda: 0.25), 0.0
    for tick in range(10_000):
        now["wall"] += 0.01
        if tick % 10 == 0:
            now["cpu"] += 0.02
            limit.excuse(0.02)
        elif limit.has_room():
            now["cpu"], spare = now["cpu"] + 0.02, spare + 0.02
    assert spare == pytest.approx(0.25 * 2 * 100, rel=0.02)
