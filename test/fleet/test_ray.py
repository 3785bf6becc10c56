"""Indexing and searching on real Ray, on loopback."""

import importlib
import ipaddress
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import torch
from fleet.robots import NOON, open_fleet, write_bag

from shallowstream_ros import RayShards, Search, Settings
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.fleet.cluster import LOCAL, confined, connected
from shallowstream_ros.fleet.spreading import spread
from shallowstream_ros.model.compute import Compute
from shallowstream_ros.store.database import FILE_NAME

ray = pytest.importorskip("ray")


def descendants(title=""):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * "".join(process.cmdline()).startswith(title)
    return found


def assert_confined(older):
    """No process that Ray started listens or talks off loopback, and the one that asks clouds has a proxy."""
    listeners = 0
    for process in {psutil.Process(), *descendants()} - older:
        with suppress(psutil.NoSuchProcess):
            if any(part.endswith("dashboard.py") for part in process.cmdline()):
                assert process.environ()["http_proxy"].startswith("http://127.0.0.1:")
            for connection in process.net_connections("inet"):
                listeners += connection.status == psutil.CONN_LISTEN
                for end in filter(None, (connection.laddr, connection.raddr)):
                    address = ipaddress.ip_address(end.ip.removeprefix("::ffff:"))
                    assert address.is_loopback, (process.cmdline(), connection)
    assert listeners >= 3


def test_a_local_ray_keeps_to_loopback_and_ends_with_its_job():
    older = set(descendants()) | {psutil.Process()}
    with connected(LOCAL, 1):
        assert ray.get(ray.remote(lambda: ray.util.get_node_ip_address()).remote()) == "127.0.0.1"
        assert_confined(older)
        assert ray.get(ray.remote(lambda: os.environ["http_proxy"]).remote()) == os.environ.get(
            "http_proxy", ""
        )
        started = set(descendants()) - older
    assert not [p for p in psutil.wait_procs(started, timeout=60)[1] if p.status() != psutil.STATUS_ZOMBIE]


def test_an_address_where_nothing_answers_is_refused(fleet, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"cannot reach Ray at '{address}'" in run("search", fleet, "--ray", address, status=1)
        assert "is Ray Client's address" in run("search", fleet, "--ray", f"ray://{address}", status=1)


@pytest.fixture
def cluster():
    from ray.cluster_utils import Cluster

    with confined() as options:
        nodes = Cluster()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, **options)
            yield nodes
        finally:
            nodes.shutdown()


def kill_a_worker_in_the_middle(job_is_over):
    while not job_is_over:
        for process in descendants("ray::_Seat.work"):
            with suppress(psutil.Error):
                if any(file.path.endswith(f"/memory/{FILE_NAME}") for file in process.open_files()):
                    process.kill()
                    return True
        time.sleep(0.01)
    return False


def test_two_nodes_outlast_a_killed_worker_and_a_broken_bag(cluster, run, tmp_path, tiny_model, tiny_glance):
    bags, fleet, over = tmp_path / "bags", tmp_path / "fleet", []
    for number in range(4):
        write_bag(
            bags / f"robot{number % 2}" / f"day{number}.mcap",
            NOON + 100 * number,
            range(9 * number, 9 * number + 8),
        )
    shutil.copy(bags / "robot0" / "day0.mcap", bags / "robot0" / "same.mcap")
    (bags / "broken.mcap").write_bytes(b"not a bag" * 100)
    index = ("index", bags, "--memory", fleet, "--model", tiny_model, "--glance-model", tiny_glance, "--json")
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_a_worker_in_the_middle, over)
        try:
            result = run(*index, "--ray", cluster.address, "--device", "cpu", status=1)
        finally:
            over.append(True)
    assert killed.result()
    assert (result["keyframes"], result["memories"], result["left_out"]) == (32, 4, [])
    assert [failure["recording"] for failure in result["failed"]] == ["broken.mcap"]
    assert not list(fleet.glob("*/*-wal")) and not list(fleet.glob(".partial*"))

    # The same command does only what is missing, here with no Ray.
    shutil.rmtree(next(fleet.glob("robot1_day3*")))
    assert [run(*index, status=1)["frames_indexed"] for _ in range(2)] == [8, 0]

    search = Search("a mug", max_results=20)
    with open_fleet(fleet) as alone, open_fleet(fleet, shards=RayShards(cluster.address)) as sharded:
        expected = [(frame.id, pytest.approx(frame.score)) for frame in alone.search(search).evidence]
        assert [(frame.id, frame.score) for frame in sharded.search(search).evidence] == expected
        actors = descendants("ray::_Actor")
        assert len({actor.ppid() for actor in actors}) == 2  # one on each node
        assert all(any(FILE_NAME in file.path for file in actor.open_files()) for actor in actors)
        actors[0].kill()
        found = sharded.search(search)
        assert ([(frame.id, frame.score) for frame in found.evidence], found.left_out) == (expected, ())
        assert len({actor.ppid() for actor in descendants("ray::_Actor")}) == 2  # it came back to its own


@pytest.mark.parametrize("death", ["killed", "lacks the package"])
def test_ten_recordings_get_ten_outcomes_though_their_workers_die_as_they_start(
    death, monkeypatch, run, tmp_path
):
    class Dying:
        """A worker is made from this as it is unpickled, in its own process."""

        def __call__(self, *_):
            pass

        def __reduce__(self):
            return (os._exit, (1,)) if death == "killed" else (importlib.import_module, ("no_such_package",))

    monkeypatch.setattr("shallowstream_ros.fleet.spreading._TRIES", 1)
    monkeypatch.setattr("shallowstream_ros.fleet.indexing.Worker", Dying())
    bags = [write_bag(tmp_path / "bags" / f"{n}.mcap", NOON, [n]) for n in range(10)]
    result = run(
        "index", *bags, "--memory", tmp_path / "fleet", "--workers", 2, "--device", "cpu", "--json", status=1
    )
    assert sorted(failure["recording"] for failure in result["failed"]) == [bag.name for bag in bags]
    cause = "its worker died" if death == "killed" else "no_such_package"
    assert all(cause in failure["cause"] for failure in result["failed"]), result["failed"][0]


def test_a_worker_that_dies_as_it_starts_is_started_three_times_for_each_job(tmp_path):
    starts = tmp_path / "starts"

    def die():
        with starts.open("a") as file:
            file.write("x")
        os._exit(1)

    class Dying:
        def __reduce__(self):
            return die, ()

    outcomes = dict(spread(Dying(), ["first", "second"], Settings(device="cpu"), LOCAL, workers=2))
    assert all("its worker died" in str(outcomes[job]) for job in ("first", "second"))
    assert len(starts.read_text()) == 6


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot run on a GPU")
def test_a_gpu_that_only_ray_counts_leaves_auto_on_the_cpu_and_a_numbered_one_is_refused():
    def make(settings):
        return lambda job: [str(Compute.choose(settings.device, exact=False).device)]

    with confined() as options:
        ray.init(LOCAL, num_cpus=1, num_gpus=1, **options)
    try:
        assert list(spread(make, ["job"], Settings(), "auto")) == [("job", ["cpu"])]
        with pytest.raises(InvalidError, match="device cannot be cuda:1"):
            list(spread(make, ["job"], Settings(device="cuda:1"), "auto"))
    finally:
        ray.shutdown()
