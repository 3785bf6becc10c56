"""A test that takes `family`, or a fixture built on it, runs once for each model family."""

import pytest
from checkpoints import SAVERS
from model.references import REFERENCES
from model.samples import load

from shallowstream_ros.model.loading import FAMILIES


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return {family: SAVERS[family](tmp_path_factory.mktemp(family)) for family in FAMILIES}


@pytest.fixture(scope="session", params=list(FAMILIES))
def family(request):
    return request.param


@pytest.fixture(scope="session")
def folder(folders, family):
    return folders[family]


@pytest.fixture(scope="session")
def reference(folder, family):
    return REFERENCES[family](folder)


@pytest.fixture(scope="session")
def backbone(folder):
    return load(folder, exact=True)
