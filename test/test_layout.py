"""The order of the packages, and what each may import."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "shallowstream_ros"
ORDER = [
    *("language", "inputs", "model", "encoders", "store", "index", "ingest"),
    *("retrieval", "answerers", "things", "questions", "engine"),
    *("fleet", "ros", "agents", "web", "evaluation", "benchmarks", "cli"),
]
SOURCES = {path.relative_to(ROOT): ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.rglob("*.py")}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def level(package):
    return ORDER.index(package) if package in ORDER else -1


def test_a_package_imports_only_from_those_before_it():
    assert {path.parts[0] for path in SOURCES if len(path.parts) > 1} == set(ORDER)
    assert not [
        (str(path), name)
        for path, tree in SOURCES.items()
        for name in imports(tree)
        if name.startswith("shallowstream_ros.") and level(name.split(".")[1]) > level(path.parts[0])
    ]


def test_the_node_does_not_import_its_tools():
    in_node = [
        name for path, tree in SOURCES.items() if path.parts[:2] == ("ros", "node") for name in imports(tree)
    ]
    assert in_node and not [name for name in in_node if ".ros.tools" in name]


def test_only_ros_imports_rclpy():
    users = {
        path.parts[0] for path, tree in SOURCES.items() if any(n.startswith("rclpy") for n in imports(tree))
    }
    assert users == {"ros"}


def test_only_the_fleet_imports_ray():
    users = {
        path.parts[0]
        for path, tree in SOURCES.items()
        if any(n.split(".")[0] == "ray" for n in imports(tree))
    }
    assert users == {"fleet"}


def test_only_the_store_holds_the_memorys_sql():
    statement = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA) ")
    holders = {
        path.parts[0] if path.parts[0] == "store" else str(path)
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and statement.search(node.value)
    }
    assert holders == {"store", "inputs/bags/sqlite_file.py"}  # the second reads rosbag2's databases


@pytest.mark.parametrize("module", ["engine.memory", "cli.main"])
def test_threads_are_told_to_sleep_before_torch_is_imported(module):
    script = f"""if True:
        import os, sys
        os.environ.pop("OMP_WAIT_POLICY", None)
        def check(event, arguments):
            if event == "import" and arguments[0] in ("torch", "cv2"):
                os._exit(os.environ.get("OMP_WAIT_POLICY") != "PASSIVE")
        sys.addaudithook(check)
        import shallowstream_ros.{module}, torch
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
