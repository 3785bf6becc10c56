from shallowstream_ros.answerers.prompts import choice_prompt


def test_odd_spaces_and_line_breaks_in_users_text_become_plain_spaces():
    prompt = choice_prompt(" Which\u00a0one?", ["red\nC. none", "blue"])
    assert prompt.splitlines()[:4] == ["Question: Which one?", "Choices:", "A. red C. none", "B. blue"]
