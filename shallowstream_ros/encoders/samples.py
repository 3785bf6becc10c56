"""The packaged, model-labelled questions that profiles are fitted on."""

import re
from importlib.resources import files


def packaged_questions() -> list[tuple[str, bool]]:
    """Return each question with its bracketed words, and whether it needs history."""
    questions, history = [], False
    for line in (files(__package__) / "questions.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("=="):
            history = "history" in line
        elif line and not line.startswith("#"):
            questions.append((line, history))
    return questions


def packaged_things() -> list[str]:
    """Return a hundred or so of the things that those questions name."""
    named = (re.findall(r"\[(.*?)\]", line)[:1] for line, history in packaged_questions() if history)
    return list(dict.fromkeys(thing for found in named for thing in found))[::2]
