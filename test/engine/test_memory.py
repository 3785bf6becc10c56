"""VisualMemory's logic, on a small random model."""

from dataclasses import replace

import pytest
from checkpoints import save_smolvlm
from footage import START, at, changing, offsets, open_memory

from shallowstream_ros import Order, Pose, Query, Retrieval, Scope, Search
from shallowstream_ros.errors import EmptyError, InvalidError, ModelError, StoreError, TimedOutError
from shallowstream_ros.store.images import decode_jpeg
from shallowstream_ros.types import SECOND


def browse(memory, **scope):
    return memory.search(Search(scope=Scope(**scope), order=Order.EARLIEST, max_results=100))


@pytest.fixture
def memory(tiny_model, tmp_path):
    with open_memory(tiny_model, tmp_path / "memory") as opened:
        yield opened


def test_an_empty_memory_says_so(memory):
    with pytest.raises(EmptyError, match="no frame has arrived"):
        memory.ask("What do you see?")
    with pytest.raises(EmptyError, match="the memory is empty"):
        memory.search("mug")


def test_evidence_carries_its_frames_details(memory):
    pose = Pose("map", (1.0, 2.0, 0.0), (0.0, 0.0, 1.0, 0.0))
    report = memory.index([at(0, 0), at(2, 1, frame_id="optical", pose=lambda: pose), at(2.5, 1), at(4, 1)])
    assert (report.frames_received, report.frames_skipped, report.frames_indexed) == (4, 2, 2)
    result = memory.search(Search("mug", Scope(ids=[2]), include_images=True))
    (found,) = result.evidence
    assert (found.camera, found.frame_id, found.width, found.height) == ("/front", "optical", 160, 120)
    assert (found.stamp_ns, found.last_seen_ns, found.offset) == (START + 2 * SECOND, START + 4 * SECOND, 2)
    assert (found.pose, result.indexed_until_ns) == (pose, START + 4 * SECOND)
    assert decode_jpeg(found.image).shape == (120, 160, 3)
    assert 0 < found.region.width <= 160 - found.region.x_offset


def test_a_question_about_now_sees_a_frame_that_is_not_a_keyframe(memory):
    memory.index([at(0, 0), at(0.4, 1)])
    (shown,) = memory.ask(Query("What is this?", retrieval=Retrieval.NEVER)).evidence
    assert (shown.id, shown.recent, shown.offset) == (0, True, 0.4)


def test_a_question_about_now_leaves_out_a_camera_that_stopped(memory):
    memory.index([at(0, 0, "/dead"), at(29, 1, "/left"), at(30, 2, "/right")])
    answer = memory.ask(Query("What is this?", retrieval=Retrieval.NEVER))
    assert [evidence.camera for evidence in answer.evidence] == ["/right", "/left"]


def test_streamed_pieces_make_up_the_answer_and_choices_give_an_index(memory):
    memory.index(changing(3))
    pieces = []
    assert memory.ask("what <image> <end_of_utterance>", pieces.append).text == "".join(pieces) != ""
    answer = memory.ask(Query("Which?", ["tea", "milk", "juice"]))
    assert answer.text == ["tea", "milk", "juice"][answer.choice]
    assert 0 < answer.timing.prefill_ms <= answer.timing.first_token_ms <= answer.timing.total_ms


def test_scopes_filter_by_camera_time_and_place(memory):
    memory.index(
        at(n, n, ("/left", "/right")[n % 2], pose=Pose("map", (float(n), 0.0, 0.0))) for n in range(8)
    )
    assert offsets(browse(memory, cameras=["left"])) == [0, 2, 4, 6]
    assert offsets(browse(memory, start_ns=START + 2 * SECOND, end_ns=START + 4 * SECOND)) == [2, 3, 4]
    assert offsets(browse(memory, last_seconds=1.5)) == [6, 7]
    assert offsets(browse(memory, near=(5, 0, 0), radius=1.1)) == [4, 5, 6]
    assert offsets(browse(memory, near=(5, 0, 0), near_frame="odom", radius=9)) == []
    assert sorted(offsets(memory.search(Search("mug", Scope(cameras=["/right"], last_seconds=3))))) == [5, 7]
    assert offsets(memory.ask(Query("What do you see now?", scope=Scope(ids=[3])))) == [2]
    with pytest.raises(InvalidError, match="names 'rear', but the cameras are /left, /right"):
        browse(memory, cameras=["rear"])


def test_a_clock_jump_starts_a_run_whose_odometry_stands_apart(memory):
    here = Pose("odom", (0.0, 0.0, 0.0))
    memory.index([at(50, 0, pose=here), at(51, 1, pose=here), at(0, 2, pose=here)])
    found = browse(memory).evidence
    assert [evidence.run for evidence in found] == [1, 1, 2]
    assert found[2].offset > found[1].offset and found[2].event != found[1].event
    assert [evidence.id for evidence in browse(memory, radius=1).evidence] == [3]
    assert memory.ask(Query("Now?", retrieval=Retrieval.NEVER)).evidence[0].id == 3


def test_a_restart_carries_on_with_the_same_scores(tiny_model, tmp_path):
    with open_memory(tiny_model, tmp_path) as memory:
        memory.index(at(n, n, pose=Pose("map", (0.0, 0.0, 0.0))) for n in range(4))
        before = memory.search("mug").evidence
    with open_memory("", tmp_path) as memory:
        assert memory.search("mug").evidence == before
        memory.index([at(100, 9)])
        assert [(e.id, e.run, e.offset) for e in browse(memory, last_seconds=5).evidence] == [(5, 2, 100)]
        assert len(browse(memory, radius=1).evidence) == 4


def test_a_recording_is_indexed_once_even_if_interrupted(tiny_model, tmp_path):
    def cut_short():
        yield from changing(3)
        raise OSError("unplugged")

    with open_memory(tiny_model, tmp_path) as memory, pytest.raises(OSError, match="unplugged"):
        memory.index(cut_short(), "bag")
    with open_memory(tiny_model, tmp_path) as memory:
        assert memory.index(changing(6), "bag").frames_indexed == 3
        assert memory.index(changing(6), "bag").frames_indexed == 0
        assert (offsets(browse(memory)), memory.info().runs) == ([0, 1, 2, 3, 4, 5], 1)
        assert memory.index(changing(6), "another bag").frames_indexed == 6


def test_a_reader_follows_the_one_writer(memory, tiny_model, tmp_path):
    memory.index(changing(2))
    with pytest.raises(StoreError, match="another process is writing"):
        open_memory(tiny_model, tmp_path / "memory")
    with open_memory(tiny_model, tmp_path / "memory", read_only=True) as reader:
        memory.index(changing(2, first=2))
        memory.forget(Scope(ids=[1]))
        assert sorted(offsets(reader.search("mug"))) == [1, 2, 3]
        with pytest.raises(StoreError, match="read-only"):
            reader.forget(everything=True)


def test_what_is_forgotten_leaves_the_search_and_the_disk(memory, tmp_path):
    def on_disk(data):
        return any(data[-300:-100] in path.read_bytes() for path in (tmp_path / "memory").iterdir())

    memory.index(changing(5))
    secrets = [
        memory.engine.parts.store.blobs(table, [3])[3] for table in ("images", "keys_shallow", "embeddings")
    ]
    assert any(map(on_disk, secrets))
    with pytest.raises(InvalidError, match="everything"):
        memory.forget()
    assert memory.forget(Scope(ids=[3])) == 1
    assert sorted(offsets(memory.search("mug"))) == [0, 1, 3, 4]
    assert not any(map(on_disk, secrets))
    assert memory.forget(everything=True) == 4
    with pytest.raises(EmptyError):
        memory.ask(Query("Now?", retrieval=Retrieval.NEVER))
    assert memory.index([at(5, 4)]).frames_indexed == 1


def test_a_memory_refuses_another_model_by_name(tiny_model, tmp_path):
    open_memory(tiny_model, tmp_path / "memory").close()
    other = save_smolvlm(tmp_path / "other", seed=1)
    with pytest.raises(ModelError, match=f"made with '{tiny_model}', and cannot be used with '{other}'"):
        open_memory(other, tmp_path / "memory")
    with pytest.raises(ModelError, match=f"make one with: shallowstream calibrate {other}$"):
        open_memory(other)


def test_a_time_out_leaves_the_memory_usable(memory):
    memory.index(changing(2))
    with pytest.raises(TimedOutError):
        memory.ask(Query("Describe it", max_tokens=1000, timeout=1e-4))
    assert memory.ask("Describe it").evidence


def test_a_budgeted_search_still_finds_the_latest_and_earliest_good_match(tiny_model):
    with open_memory(tiny_model, search_budget=4) as memory:
        memory.index(at(n, n % 2) for n in range(60))
        memory.shared.settings = memory.shared.settings.replace(search_budget=0)
        wanted = [offsets(memory.search(Search("mug", order=order, max_results=2))) for order in Order]
        memory.shared.settings = memory.shared.settings.replace(search_budget=4)
        assert (
            offsets(memory.search(Search("mug", order=Order.LATEST, max_results=2))) == wanted[Order.LATEST]
        )
        assert (
            offsets(memory.search(Search("mug", order=Order.EARLIEST, max_results=2)))
            == wanted[Order.EARLIEST]
        )
        assert wanted[Order.LATEST][0] >= 58 and wanted[Order.EARLIEST][0] <= 1


def test_found_follows_the_score_and_the_text_follows_found(tiny_model, tmp_path, monkeypatch):
    """The profile's threshold is put between the best frame's score and the worst one's."""
    monkeypatch.setattr("shallowstream_ros.encoders.shallow._FAINTEST", 0.0)  # a random model names nothing
    with open_memory(tiny_model) as memory:
        memory.index(changing(6))
        best, *_, worst = memory.search("a red mug").evidence
        profile = replace(
            memory.engine.parts.models.profile, seen_score=(best.score + worst.score) / 2, seen_spread=1e-5
        )
    (tmp_path / "profile").write_bytes(profile.to_bytes())
    with open_memory(tiny_model, profile=str(tmp_path / "profile")) as memory:
        memory.index(changing(6))
        for frame, found in ((best, True), (worst, False)):
            scope = Scope(start_ns=frame.stamp_ns, end_ns=frame.stamp_ns)
            assert memory.search(Search("a red mug", scope)).found == found
            answer = memory.ask(Query("a red mug", scope=scope))
            assert (answer.found, answer.text != "I have not seen that.") == (found, found)
