"""JSON and YAML past the limits, in each place that reads a user's file."""

import pytest
from inputs.capped import capped

from shallowstream_ros.inputs.documents import DocumentError, parse_json, parse_yaml

DEEP = "[" * 5000 + "]" * 5000
LONG = "9" * 5000


def test_questions_and_results_name_the_file_and_the_cause(tmp_path):
    causes = {
        f'{{"question": "a", "x": {DEEP}}}': "limit of 64 levels",
        f'{{"question": "a", "x": {"[" * 300 + "]" * 300}}}': "limit of 64 levels",
        DEEP: "limit of 64 levels",
        f'{{"question": "a", "at": {LONG}}}': "limit of 100 digits",
        '{"question": "a", "answer": 0, "answer": 1}': "the key 'answer' is given twice",
    }
    paths = [tmp_path / f"{number}.jsonl" for number in range(len(causes) + 1)]
    for path, text in zip(paths, causes, strict=False):
        path.write_text(text)
    with paths[-1].open("wb") as file:
        file.truncate(2**32)
    code = """
from pathlib import Path
from shallowstream_ros.evaluation.questions import read_questions
from shallowstream_ros.evaluation.results import read_results
for path in paths:
    outcome(read_questions, Path(path))
    outcome(read_results, Path(path))
"""
    lines = capped(code, *paths).splitlines()
    for read, size in [(lines[::2], "limit of 64 MiB"), (lines[1::2], "limit of 16 MiB")]:
        for line, path, cause in zip(read, paths, [*causes.values(), size], strict=True):
            assert line.startswith(str(path)) and cause in line


def test_yaml_that_would_grow_without_end_is_refused_unbuilt(tmp_path):
    doubling = [f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}" for n in range(1, 60)]
    causes = {
        "\n".join(["a0: &a0 {x: 1}", *doubling]): "limit of 1,000,000 values",
        "&a [*a]": "limit of 1,000,000 values",
        "[" * 500: "limit of 64 levels",
        DEEP: "nest",  # libyaml's own limit may come first
        "1" + ":1" * 1_000_000: "limit of 100 digits",
        f"0x{LONG}": "limit of 100 digits",
        " " * 2**25: "limit of 16 MiB",
    }
    paths = [tmp_path / f"{number}.yaml" for number in range(len(causes))]
    for path, text in zip(paths, causes, strict=True):
        path.write_text(text)
    code = """
from shallowstream_ros.inputs.documents import parse_yaml
for path in paths:
    outcome(parse_yaml, open(path, "rb").read())
"""
    for line, cause in zip(capped(code, *paths).splitlines(), causes.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day: 2024-25-03", "month must be in"),
        ("a: 1\nb: [\n}", "at line 3"),
        (b"\xff\0\xd8", "cannot be read"),
    ],
)
def test_bad_yaml_has_one_line(text, cause):
    with pytest.raises(DocumentError, match=cause) as caught:
        parse_yaml(text)
    assert "\n" not in str(caught.value)


def test_what_is_within_the_limits_is_read():
    assert parse_yaml(f"a: &x [1, '{LONG}']\nb: *x") == {"a": [1, LONG], "b": [1, LONG]}
    assert parse_json("[" * 64 + "9" * 100 + "]" * 64) == parse_yaml("[" * 64 + "9" * 100 + "]" * 64)
