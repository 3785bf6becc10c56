import shutil

import pytest
from stocking import stock_rounds


@pytest.fixture(scope="session")
def two_rounds(tiny_model, named_glance, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounds") / "memory"
    stock_rounds(tiny_model, named_glance, folder)
    return folder


@pytest.fixture(scope="module")
def folder(two_rounds, tmp_path_factory):
    """A copy that one file's tests share."""
    return shutil.copytree(two_rounds, tmp_path_factory.mktemp("served") / "patrol")
