"""The alerts that watches have raised. Each lasts as long as the keyframe that shows it."""

import json
from dataclasses import astuple, replace

from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.types import Alert, Evidence, Region


def log_alert(store: Store, alert: Alert, frame: Evidence) -> None:
    row = (alert.name, alert.condition, alert.confidence, json.dumps(astuple(frame.region)), frame.id)
    with store.database.transaction() as sql:
        sql.execute("INSERT OR REPLACE INTO alerts SELECT id, ?, ?, ?, ? FROM remembered WHERE id = ?", row)


def load_alerts(store: Store, most: int, start_ns: int = 0, end_ns: int = FOREVER) -> list[Alert]:
    """Return the latest between two offsets, the latest first."""
    rows = store.database.rows(
        "SELECT id, name, condition, confidence, region FROM alerts CROSS JOIN remembered USING (id)"
        " WHERE offset_ns BETWEEN ? AND ? ORDER BY offset_ns DESC, name LIMIT ?",
        *(start_ns, end_ns, most),
    )
    frames = {keyframe.id: keyframe.evidence() for keyframe in store.keyframes([row[0] for row in rows])}
    return [
        Alert(name, condition, True, confidence, replace(frames[key], region=Region(*json.loads(region))))
        for key, name, condition, confidence, region in rows
        if key in frames
    ]
