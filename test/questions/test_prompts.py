from shallowstream_ros import Evidence, Pose
from shallowstream_ros.questions.prompts import choice_prompt, sighting


def test_odd_spaces_and_line_breaks_in_users_text_become_plain_spaces():
    prompt = choice_prompt(" Which\u00a0one?", ["red\nC. none", "blue"])
    assert prompt.splitlines()[:4] == ["Question: Which one?", "Choices:", "A. red C. none", "B. blue"]


def test_a_sighting_counts_from_when_the_view_was_last_seen():
    seen = Evidence(1, 1, "", "", 1, 1, 0, 60 * 10**9, 0.0, pose=Pose("map", (1.04, -2.0, 0.0)))
    assert sighting(seen, 660, True) == "Seen 10 min ago, from x=1.0, y=-2.0 in map."
    assert sighting(seen, 61, True).startswith("Seen just now")
