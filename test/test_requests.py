import math

import pytest

from shallowstream_ros import Query, Scope, Search, Settings, Watch
from shallowstream_ros.errors import InvalidError


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Query(" \n"), "question is empty"),
        (lambda: Query("a" * 2001), "question has 2001 characters"),
        (lambda: Query("\udcff"), "question is not valid UTF-8"),
        (lambda: Query("a", "yes"), "choices must be a list"),
        (lambda: Query("a", ["yes", ""]), r"choices\[1\] is empty"),
        (lambda: Query("a", retrieval=7), "retrieval must be one of"),
        (lambda: Query("a", timeout=math.nan), "timeout must be between"),
        (lambda: Query("a", max_evidence=17), "max_evidence must be between 0 and 16"),
        (lambda: Search(max_results=-1), "max_results"),
        (lambda: Scope(radius=-1), "scope.radius"),
        (lambda: Scope(near=(1, 2, 0)), "needs a scope.radius"),
        (lambda: Scope(near=(math.inf, 0, 0), radius=1), "scope.near"),
        (lambda: Scope(start_ns=2, end_ns=1), "scope.end is before"),
        (lambda: Watch(condition="smoke"), "name is empty"),
        (lambda: Settings(max_rat=2), "did you mean 'max_rate'"),
        (lambda: Settings(max_rate=0), "max_rate cannot be 0"),
        (lambda: Settings(rotation="side=45"), "rotation cannot be"),
    ],
)
def test_a_bad_value_is_refused_by_name(make, message):
    with pytest.raises(InvalidError, match=message):
        make()


def test_settings_take_one_value_for_a_list_and_a_named_rotation_wins():
    settings = Settings(image_topics="/a", rotation=["rear=-90", 180])
    assert settings.image_topics == ("/a",)
    assert (settings.rotation_of("/robot/rear"), settings.rotation_of("/front")) == (270, 180)
