import pytest
from footage import by_the_glance_alone, open_memory

from shallowstream_ros import VisualMemory


@pytest.fixture(scope="package")
def fresh(tiny_model):
    """Makes empty memories that share the real glance. Their small random answerer has no opinion."""
    with open_memory(tiny_model, glance_model="", prefill="lazy") as first:
        yield lambda: by_the_glance_alone(VisualMemory(first.shared.settings, models=first.models), lean=0.5)


@pytest.fixture
def memory(fresh):
    with fresh() as memory:
        yield memory
