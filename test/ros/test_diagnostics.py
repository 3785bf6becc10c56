"""The wording of the diagnostics."""

from ros.robot import Running, until

from shallowstream_ros import Gap
from shallowstream_ros.ros.node.diagnostics import gap_values
from shallowstream_ros.types import SECOND


def test_gaps_are_summed_by_cause():
    gaps = [
        Gap("/front", 0, 10 * SECOND, "thinned", missing=4.0),
        Gap("/rear", 20 * SECOND, 90 * SECOND, "silent", missing=70.0),
        Gap("/front", 30 * SECOND, 40 * SECOND, "thinned", missing=2.5),
    ]
    assert gap_values(gaps) == {
        "gaps": 3,
        "missing_s": "70.0: silent; 6.5: thinned",
        "newest_gap": "/rear from 20.0 to 90.0: silent",
    }
    assert gap_values([]) == {"gaps": 0, "missing_s": "", "newest_gap": ""}


def test_escape_sequences_do_not_reach_the_log():
    """The name comes out both in the engine's own log line and in the diagnostics'."""
    with Running("escaping", {"model": "/no/such\x1b[2Jmodel"}) as node:
        assert "such\\x1b[2Jmodel" in node.part("engine", state="failed").message
        until(lambda: node.output().count("such\\x1b[2Jmodel") >= 2)
        assert "\x1b[2J" not in node.output()
