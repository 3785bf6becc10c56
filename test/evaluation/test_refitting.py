import json

import numpy as np
import pytest
from footage import open_memory, picture
from PIL import Image

from shallowstream_ros.encoders.confidences import chance, read_confidences
from shallowstream_ros.evaluation.refitting import Example, fit_lines


def examples(count):
    """The truth is a logit of 2 * look - 1, where the default has look + 0."""
    random = np.random.default_rng(0)
    looks = random.normal(size=count).tolist()
    return [Example(str(x), "found", {"look": x}, random.random() < chance(2 * x - 1)) for x in looks]


def test_many_labels_find_the_true_line_and_too_few_change_nothing():
    (fit,) = fit_lines(read_confidences(), ["found", "absent"], examples(3000)).values()
    assert (fit.line.weights["look"], fit.line.constant) == pytest.approx((2, -1), abs=0.2)
    assert len(fit.held_out) == fit.line.examples == 3000 and 0.8 < fit.auroc < 0.9
    assert fit_lines(read_confidences(), ["found"], examples(9)) == {}


def test_calibrate_refits_the_confidences_that_a_memory_then_uses(
    run, tiny_model, tiny_glance, tmp_path, monkeypatch
):
    """The random glance takes everything for seen, and the labels say that it is mostly wrong."""

    def confidence():
        with open_memory(tiny_model, tmp_path / "memory", glance_model=str(tiny_glance)) as memory:
            return memory.ask("Did you see a mug?").confidence

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (source := tmp_path / "pictures").mkdir()
    for number in range(3):
        Image.fromarray(picture(number)).save(source / f"{number}.png")
    models = ["--glance-model", tiny_glance]
    run("index", source, "--memory", tmp_path / "memory", "--model", tiny_model, *models)
    before = confidence()

    names = ["cat", "dog", "van", "bed", "box", "cup", "hat", "bag", "pen", "fan", "mop", "rug"]
    lines = [{"question": f"Did you see a {name}?", "kind": "unseen"} for name in names]
    lines += [{"question": f"Did you see a {name}?", "accept": "yes"} for name in ("tap", "jar")]
    questions = tmp_path / "questions.jsonl"
    command = ["calibrate", tiny_model, source, "--questions", questions, "--confidences", *models]
    questions.write_text("\n".join(map(json.dumps, lines[-4:])))
    assert "too little to fit on" in run(*command, status=1)
    questions.write_text("\n".join(map(json.dumps, lines)))
    assert run(*command, "--json")["lines"]["found"]["examples"] == 14
    assert confidence() < 0.5 < 0.9 < before
