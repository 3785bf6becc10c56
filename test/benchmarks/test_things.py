"""The benchmark of things finds what a plain scan finds."""

from shallowstream_ros.benchmarks.things import bench_things


def test_both_searches_find_the_things_that_a_name_means():
    costs = bench_things(400)
    assert costs.things == 400 and costs.bytes_per_thing > 2 * 768
    assert [(search.found, search.agrees) for search in costs.searches.values()] == [(20, True), (240, True)]
