import torch

from shallowstream_ros.ingest.events import LONGEST, OpenEvent

VIEW, OTHER = torch.eye(32)[:16], torch.eye(32)[16:]


def test_an_event_ends_at_a_scene_change_or_at_its_longest():
    assert OpenEvent([1], VIEW).ends_before(OTHER, 0.0)
    assert OpenEvent([1, 2], VIEW).ends_before(OTHER, 0.0)
    assert not OpenEvent([1, 2], VIEW).ends_before(VIEW, 0.0)
    assert OpenEvent(list(range(LONGEST)), VIEW).ends_before(VIEW, 0.0)


def test_a_few_new_tokens_are_novel_and_moved_ones_are_not():
    assert OpenEvent([1], VIEW).novelty(VIEW.roll(3, 0)) == 0
    assert OpenEvent([1], VIEW).novelty(torch.cat([VIEW[2:], OTHER[:2]])) == 0.5
