import json

import pytest


@pytest.fixture
def evaluate(run, tmp_path, tiny_model, tiny_glance):
    """Run `eval` on the small random models. A list stands for a file of those questions."""

    def evaluate(*arguments, out="out.jsonl", status=0):
        words = []
        for argument in arguments:
            if isinstance(argument, list):
                (tmp_path / "questions.json").write_text(json.dumps(argument))
                argument = tmp_path / "questions.json"
            words.append(argument)
        models = ("--model", tiny_model, "--glance-model", tiny_glance, "--device", "cpu", "--max-tokens", 2)
        return run("eval", *models, *words, "--out", tmp_path / out, "--json", status=status)

    return evaluate
