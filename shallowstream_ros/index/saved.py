"""A copy of the tree in the memory's folder, so that neither a restart nor a reader has to build it again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from shallowstream_ros.index.tree import Tree
from shallowstream_ros.store.store import Store

_LAYOUT = 1  # of the arrays; a copy of any other is ignored, and built again

logger = logging.getLogger(__name__)


def save_tree(store: Store, encoder: str, tree: Tree) -> bool:
    """Returns False, with a warning, if the disk refuses it. That costs only time at the next start."""
    labels = {"layout": _LAYOUT, "uuid": store.meta("uuid"), "mark": store.changes(None)[0]}
    try:
        store.index_files.write(encoder, {**tree.arrays(), **{k: np.array(v) for k, v in labels.items()}})
    except OSError as error:
        logger.warning("cannot save the search index in %s: %s", store.database.folder, error.strerror)
        return False
    return True


def load_tree(store: Store, encoder: str) -> Tree | None:
    """Return the saved tree, which may be behind the store, or None if there is no usable one."""
    arrays = store.index_files.read(encoder) or {}
    ours = [arrays[name].item() for name in ("layout", "uuid") if name in arrays] == [
        _LAYOUT,
        store.meta("uuid"),
    ]
    # A copy that is ahead outlived a restored backup or a power cut, and its ids will be given out again.
    if ours and arrays["mark"] <= store.changes(None)[0]:
        return Tree.from_arrays(arrays)
    if not store.database.read_only:
        store.index_files.erase(encoder)
    return None


@contextmanager
def trees_kept(store: Store) -> Iterator[None]:
    """Wrap forgetting with no model loaded, which erases the copies, to put them back without what went."""
    trees = {name: tree for name in store.index_files.encoders() if (tree := load_tree(store, name))}
    yield
    for encoder, tree in trees.items():
        tree.erase(tree.units.slots.keys() - store.keyed(encoder))
        save_tree(store, encoder, tree)
