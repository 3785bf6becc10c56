"""The standing watches, and the state of each."""

import json

from shallowstream_ros.requests import Watch
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Alert


def load_watches(store: Store) -> list[tuple[Watch, Alert]]:
    watches = []
    for name, condition, cameras, duration, active, confidence, key in store.database.rows(
        "SELECT * FROM watches"
    ):
        evidence = next((keyframe.evidence() for keyframe in store.keyframes([key])), None)
        alert = Alert(name, condition, bool(active), confidence, evidence)
        watches.append((Watch(name, condition, json.loads(cameras), duration), alert))
    return watches


def save_watch(store: Store, watch: Watch, alert: Alert) -> None:
    row = (watch.name, watch.condition, json.dumps(list(watch.cameras)), watch.min_duration)
    state = (alert.active, alert.confidence, alert.evidence.id if alert.evidence else 0)
    with store.database.transaction() as sql:
        sql.execute("INSERT OR REPLACE INTO watches VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, *state))


def remove_watch(store: Store, name: str) -> None:
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM watches WHERE name = ?", (name,))
