"""Indexing and searching on real Ray, on loopback."""

import ipaddress
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from fleet.robots import NOON, open_fleet, write_bag

from shallowstream_ros import RayShards, Search, Settings
from shallowstream_ros.fleet.cluster import LOCAL, confined, connected
from shallowstream_ros.fleet.spreading import WorkerDiedError, spread
from shallowstream_ros.store.database import FILE_NAME

ray = pytest.importorskip("ray")


def descendants(title=""):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * "".join(process.cmdline()).startswith(title)
    return found


def assert_confined(older):
    """No process that Ray started listens or talks off loopback, and the one that asks clouds never ran."""
    listeners = 0
    for process in {psutil.Process(), *descendants()} - older:
        with suppress(psutil.NoSuchProcess):
            assert not any(part.endswith("dashboard.py") for part in process.cmdline())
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
        started = set(descendants()) - older
    assert not [p for p in psutil.wait_procs(started, timeout=60)[1] if p.status() != psutil.STATUS_ZOMBIE]


def test_an_address_where_nothing_answers_is_refused(fleet, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"cannot reach Ray at '{address}'" in run("search", fleet, "--ray", address, status=1)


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
            result = run(*index, "--ray", cluster.address, "--device", "cpu")
        finally:
            over.append(True)
    assert killed.result()
    assert (result["keyframes"], result["memories"], result["left_out"]) == (32, 4, [])
    assert [failure["recording"] for failure in result["failed"]] == ["broken.mcap"]
    assert not list(fleet.glob("*/*-wal")) and not list(fleet.glob(".partial*"))

    # The same command does only what is missing, here with no Ray.
    shutil.rmtree(next(fleet.glob("robot1_day3*")))
    assert [run(*index)["frames_indexed"] for _ in range(2)] == [8, 0]

    search = Search("a mug", max_results=20)
    with open_fleet(fleet) as alone, open_fleet(fleet, shards=RayShards(cluster.address)) as sharded:
        expected = [(frame.id, pytest.approx(frame.score)) for frame in alone.search(search).evidence]
        actors = descendants("ray::_Actor")
        assert len({actor.ppid() for actor in actors}) == 2  # one on each node
        assert all(any(FILE_NAME in file.path for file in actor.open_files()) for actor in actors)
        actors[0].kill()
        found = sharded.search(search)
        assert ([(frame.id, frame.score) for frame in found.evidence], found.left_out) == (expected, ())
        assert len({actor.ppid() for actor in descendants("ray::_Actor")}) == 2  # it came back to its own


def test_every_job_gets_an_outcome_though_its_workers_die_as_they_start(monkeypatch):
    monkeypatch.setattr("shallowstream_ros.fleet.spreading._TRIES", 1)

    def dying(settings):
        raise ImportError("this node lacks the package")

    outcomes = dict(spread(dying, range(2), Settings(device="cpu"), LOCAL, 1))
    assert [type(outcomes[job]) for job in range(2)] == [WorkerDiedError] * 2
