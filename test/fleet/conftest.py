import os
import shutil

import pytest
from fleet.robots import NOON, record

# The tests import Ray before the package can set this.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@pytest.fixture(scope="session")
def made(tmp_path_factory, tiny_model, tiny_glance):
    """Two robots that drive at the same time, with one camera's name, and a third an hour before."""
    folder = tmp_path_factory.mktemp("fleet")
    record(folder / "north", tiny_model, tiny_glance, NOON, range(8), source="site/north")
    record(folder / "south", tiny_model, tiny_glance, NOON + 2, range(10, 18), source="site/south")
    record(folder / "old" / "memory", tiny_model, "none", NOON - 3600, range(20, 24))
    return folder


@pytest.fixture
def fleet(made, tmp_path):
    return shutil.copytree(made, tmp_path / "fleet")
