"""Checks that a memory can be read, and that its keyframes say where they were taken."""

from collections.abc import Iterator
from pathlib import Path

from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.ros.folders import home


def check_memory(memory_dir: str) -> Iterator[Check]:
    """Without a folder, look at those that the node makes. One that holds no memory yet is passed."""
    from shallowstream_ros.store.database import FILE_NAME
    from shallowstream_ros.store.store import Store

    for folder in [Path(memory_dir).expanduser()] if memory_dir else sorted(home().glob("memory*")):
        if not (folder / FILE_NAME).exists():
            continue
        with Store(folder, read_only=True) as store:
            info = store.info()
        detail = f"{info.posed_keyframes} of {info.keyframes} keyframes in {folder} have a pose"
        detail += "".join(f"; no pose for {count}: {cause}" for cause, count in info.no_pose.items())
        detail += "".join(f"; no depth for {count}: {cause}" for cause, count in info.no_depth.items())
        # A few frames always come before the first pose.
        if info.posed_keyframes < 0.9 * info.keyframes:
            mend = (
                "publish tf from map_frame to the robot, or set tf_topic or pose_topic: see docs/positions.md"
            )
            yield Check("poses", "warn", detail, mend)
        else:
            yield Check("poses", "ok", detail)
