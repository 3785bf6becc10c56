import pytest

from shallowstream_ros.encoders.confidences import file_name, find_confidences, read_confidences
from shallowstream_ros.encoders.profile import SHIPPED, user_profiles
from shallowstream_ros.errors import ModelError


def test_the_file_beside_the_weights_comes_before_the_users_and_that_before_the_default(tmp_path):
    name, default = file_name("abc", "../large/model"), read_confidences()
    assert "/" not in name and find_confidences(name, tmp_path) == default
    user_profiles().mkdir(parents=True, exist_ok=True)
    for folder, least in ((user_profiles(), 0.1), (tmp_path, 0.2)):
        (folder / name).write_bytes(default.model_copy(update={"least_to_describe": least}).to_bytes())
        assert find_confidences(name, tmp_path).least_to_describe == least


def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path):
    (tmp_path / "bad.json").write_bytes(read_confidences().to_bytes().replace(b"18.7", b"NaN"))
    with pytest.raises(ModelError, match=r"bad\.json holds no confidences .*example_look: weights: cosine"):
        find_confidences("bad.json", tmp_path)


def test_every_shipped_file_weighs_the_same_signals():
    default = read_confidences().model_dump()
    for path in SHIPPED.glob("confidences-*.json"):
        for name, line in read_confidences(path).model_dump().items():
            if isinstance(line, dict):
                assert line["weights"].keys() == default[name]["weights"].keys()
