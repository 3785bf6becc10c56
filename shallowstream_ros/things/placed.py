"""Where the things are, for drawing. It is cheaper than a listing, which works out a goal for each."""

from shallowstream_ros.language.naming import without_article
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.scopes import last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.inventory import Inventory
from shallowstream_ros.things.places import Places
from shallowstream_ros.types import Pose


def placed_things(
    store: Store, inventory: Inventory, places: Places, limit: int
) -> Steps[list[tuple[str, Pose]]]:
    """Of the `limit` last seen that have not gone, return the name and place of each whose position holds.

    One from another map, or from an earlier run's odometry, would be drawn where it is not.
    """
    if (newest := last_posed(store)) is None:
        return []
    placed = []
    for match, name in (yield from inventory.latest(None, lambda track: not track.gone, limit)):
        position, seen = match.track.position, match.track.last.keyframe
        if (
            position
            and seen.pose
            and places.space(seen.pose, seen.run) == places.space(seen.pose, newest.run)
        ):
            placed.append((without_article(name), Pose(seen.pose.frame_id, position)))
    return placed
