"""A list of things is scored one to one against its label."""

import json

import pytest
from evaluation.runs import rows_of, write_pictures
from pydantic import ValidationError

from shallowstream_ros.evaluation.inventories import Inventory, Listed

THINGS = [{"names": ["mug", "cup"], "position": [0, 0, 1]}, {"names": "ball", "position": [0.3, 0, 1]}]
LABEL = {"things": THINGS, "within": 0.25, "z": [0.7, 1.1], "max_size": 0.5}


def listed(name, x, z=1.0, size=0.1):
    return Listed(id=1, name=name, position=(x, 0, z), size=(size, size, size))


def test_a_thing_that_is_listed_twice_is_real_once():
    outcomes = Inventory(**LABEL).outcomes([listed("coffee mug", 0.0), listed("mug", -0.1)])
    assert outcomes == {
        "inventory_listed": [True, False],
        "inventory_real": [True, False],
        "inventory_rightly_named": [True, False],
    }


def test_as_many_are_matched_as_can_be_and_a_name_is_a_whole_word():
    outcomes = Inventory(**LABEL).outcomes([listed("baseball", 0.1), listed("cup", -0.2)])
    assert outcomes["inventory_listed"] == [True, True]
    assert outcomes["inventory_rightly_named"] == [False, True]


def test_what_lies_outside_the_volume_or_is_too_large_is_not_scored():
    outcomes = Inventory(**LABEL).outcomes([listed("mug", 0.0, z=0.1), listed("bench", 0.0, size=2.0)])
    assert outcomes["inventory_listed"] == [False, False] and not outcomes["inventory_real"]


def test_a_labelled_thing_that_could_never_be_listed_is_refused():
    with pytest.raises(ValidationError, match=r"the mug at .* lies outside"):
        Inventory(**LABEL | {"z": [0, 0.5]})


def test_eval_asks_for_the_list_and_scores_it(run, tiny_model, named_glance, tmp_path):
    questions, out = tmp_path / "questions.jsonl", tmp_path / "out.jsonl"
    questions.write_text(json.dumps({"inventory": LABEL}))
    models = "--model", tiny_model, "--glance-model", named_glance, "--detector-model", "none"
    scores = run(
        "eval", write_pictures(tmp_path / "film", [1, 2]), questions, "--out", out, *models, "--json"
    )
    (row,) = rows_of(out)
    assert row["listed"] == [] and not row.get("error")
    assert "inventory_listed" in json.dumps(scores)
