"""Writes docs/parameters.md and config/ from the settings: ./run exec python test/ros/reference.py"""

import json
import textwrap
from pathlib import Path

from shallowstream_ros.ros.node.parameters import bounds, is_live, ros_value
from shallowstream_ros.settings import Settings

ROOT = Path(__file__).resolve().parents[2]
TYPES = {bool: "bool", int: "integer", float: "double", str: "string", tuple: "string array"}

PAGE = """\
# Parameters

Set them in a copy of [`config/shallowstream.yaml`](../config/shallowstream.yaml), or one at a time:

```bash
ros2 launch shallowstream_ros camera.launch.py params_file:=my_robot.yaml
ros2 run shallowstream_ros node --ros-args -p image_topics:=/camera/image_raw -p max_rate:=2
ros2 param set /shallowstream max_rate 0.5
```

A live parameter can change while the node runs. The others are read-only once it has started.

| name | type | default | range | live | meaning |
|---|---|---|---|---|---|
{rows}

- `1` serves for `1.0`. At the start, one topic serves for a list. `[""]` is the empty list, which ROS lacks.
- A bad value stops the node at its start, with one line that names it. So does a near miss of a name, such as
  `memory_dri`. Any other unknown name, and a file with no section for the node, is named in the
  log and in `/diagnostics`.
- Topic names are relative to the node's namespace, and can be remapped.
- An empty `memory_dir` means `~/.ros/shallowstream/memory`: see [robot.md](robot.md#the-memorys-folder).
- A running node refuses a `max_size_mb` below the memory's size. `shallowstream thin` shrinks a memory.
- `use_sim_time` is fixed at the start. Diagnostics and time-outs go on while the clock is paused.

This page and the configuration file are written from `shallowstream_ros/settings.py` by
`./run exec python test/ros/reference.py`.
"""

CONFIG = """\
# Every parameter of the node, at its default. Copy this file, edit it, and pass it as params_file.
/**:
  ros__parameters:
{entries}"""


def _range(name):
    limits = bounds(name)
    return " to ".join(f"{limit:.12g}" for limit in limits) if limits else ""


def files():
    """Return each generated file's text, by its path."""
    rows, entries = [], []
    for name, value in Settings():
        meaning, default = Settings.model_fields[name].description, json.dumps(ros_value(value))
        live = "yes" if is_live(name) else ""
        rows.append(
            f"| `{name}` | {TYPES[type(value)]} | `{default}` | {_range(name)} | {live} | {meaning} |"
        )
        note = meaning + (f" From {_range(name)}." if _range(name) else "")
        comment = textwrap.fill(
            note, 110, initial_indent="    # ", subsequent_indent="    # ", break_on_hyphens=False
        )
        entries.append(f"{comment}\n    {name}: {default}\n")
    return {
        ROOT / "docs/parameters.md": PAGE.format(rows="\n".join(rows)),
        ROOT / "config/shallowstream.yaml": CONFIG.format(entries="\n".join(entries)),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
