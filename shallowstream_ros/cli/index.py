"""shallowstream index"""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shallowstream_ros.cli.info import placed
from shallowstream_ros.cli.options import INDEXING, MODEL, ray_option, settings_options, topic_option
from shallowstream_ros.cli.output import echo, json_option, print_json, track
from shallowstream_ros.errors import InputError
from shallowstream_ros.fleet.cluster import LOCAL
from shallowstream_ros.serialising import to_json
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.members import is_fleet
from shallowstream_ros.store.schema import FORMAT_VERSION
from shallowstream_ros.types import IndexReport, MemoryInfo

if TYPE_CHECKING:
    from shallowstream_ros.inputs.source import Source

Named = dict[Path, str]
"""Recordings, and the names that their keyframes get as their source."""
Failed = dict[str, str]

_NOTHING = MemoryInfo("", FORMAT_VERSION, 0, 0, (), 0, 0.0, 0, 0, 0, 0, memories=0)

logger = logging.getLogger(__name__)


@click.command("index")
@click.argument("paths", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--memory", "memory_dir", required=True, metavar="DIR", help="The memory's folder, new or not.")
@topic_option
@click.option(
    "--workers",
    type=click.IntRange(1, 10_000),
    help="Processes, on a local Ray. Default: 1, or with --ray one for each GPU, or else for each node.",
)
@ray_option
@settings_options(*MODEL, *INDEXING, "tf_topic", "depth_topics", "detection_topics", "source")
@json_option
def command(
    paths: tuple[Path, ...],
    memory_dir: str,
    topics: tuple[str, ...],
    workers: int | None,
    address: str,
    settings: Settings,
    as_json: bool,
) -> None:
    """Index bags, video files or folders of images, or each bag and video in a folder.

    Indexing a source again adds nothing, and an interrupted run carries on where it stopped. With several
    workers or --ray, DIR becomes a fleet: a folder with a memory for each recording.
    """
    if not memory_dir:
        raise click.UsageError("--memory is empty")
    named, settings = _named(paths), settings.replace(memory_dir=memory_dir)
    address = address or (LOCAL if (workers or 1) > 1 else "")
    where, failed = ", ".join(map(str, paths)), Failed()
    if address or is_fleet(Path(memory_dir).expanduser()):
        report, info = _into_fleet(named, settings, topics, failed, workers or 0, address)
    else:
        report, info = _into_memory(named, where, settings, topics, failed)
    if as_json:
        for line in placed(info)[1:]:
            echo(line, err=True)
        listed = [{"recording": name, "cause": cause} for name, cause in failed.items()]
        print_json({**to_json(info), **to_json(report), "failed": listed})
    else:
        _print_summary(report, info, named, failed, memory_dir)
    if failed:
        raise InputError(f"{len(failed)} of the {len(named)} recordings could not be indexed")


def _print_summary(
    report: IndexReport, info: MemoryInfo, named: Named, failed: Failed, memory_dir: str
) -> None:
    rejected = f", {report.frames_rejected} rejected" if report.frames_rejected else ""
    among = f" of {len(named) - len(failed)} recordings" if len(named) > 1 else ""
    echo(
        f"Read {report.frames_received} frames{among} in {report.seconds:.1f} s: "
        f"{report.frames_indexed} new keyframes{rejected}. "
        f"{memory_dir} now holds {info.keyframes}, in {info.size_bytes / 2**20:.1f} MiB."
    )
    for line in (*placed(info), *(f"Not indexed: {name}: {cause}." for name, cause in failed.items())):
        echo(line)


def _named(paths: Sequence[Path]) -> Named:
    """A recording is named by its path from the folder that holds all that were asked for."""
    from shallowstream_ros.inputs.recordings import recordings

    found = {path: recordings(path) for path in paths}
    if len(found) == 1:
        ((path, files),) = found.items()
        names = {file: file.resolve().name if file == path else str(file.relative_to(path)) for file in files}
    else:
        root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        names = {file: os.path.relpath(file, root) for files in found.values() for file in files}
    return {file: name.encode(errors="replace").decode() for file, name in names.items()}


def _into_memory(
    named: Named, where: str, settings: Settings, topics: Sequence[str], failed: Failed
) -> tuple[IndexReport, MemoryInfo]:
    sources = _opened(named, settings, topics, failed)
    first = next(sources, None)
    if first is None:
        raise InputError(f"none of the {len(named)} recordings in {where} can be read")

    from shallowstream_ros.engine.memory import VisualMemory

    reports = []
    with VisualMemory(settings) as memory:
        for name, source in track(chain([first], sources), "recordings", len(named), len(named) > 1):
            memory.shared.settings = settings.replace(source=settings.source or name)
            frames = track(source.frames(), "frames" if len(named) == 1 else name, source.frame_count)
            try:
                reports.append(memory.index(frames, source.fingerprint))
            except InputError as error:
                _pass_over(name, error, named, failed)
        info = memory.info()
        causes = memory.shared.intake.rejections()
    report = _total(reports)
    if report.frames_rejected == report.frames_received:
        raise InputError(f"{where} has no usable frame: {'; '.join(causes) or 'its cameras sent none'}")
    return report, info


def _into_fleet(
    named: Named,
    settings: Settings,
    topics: Sequence[str],
    failed: Failed,
    workers: int,
    address: str,
) -> tuple[IndexReport, MemoryInfo]:
    from shallowstream_ros.fleet.indexing import index_fleet
    from shallowstream_ros.fleet.worker import Recording

    start, folder, reports = time.perf_counter(), Path(settings.memory_dir).expanduser(), []
    recordings = [Recording(path, name) for path, name in named.items()]
    outcomes = index_fleet(recordings, folder, settings, topics, workers, address)
    for outcome in track(outcomes, "recordings", len(named)):
        for warning in outcome.warnings:
            logger.warning("%s: %s", outcome.recording.name, warning)
        if outcome.failure:
            failed[outcome.recording.name] = outcome.failure
            logger.warning("%s; going on without %s", outcome.failure, outcome.recording.name)
        elif outcome.report:
            reports.append(outcome.report)
    if len(named) == 1 and failed:
        raise InputError(*failed.values())
    report = replace(_total(reports), seconds=time.perf_counter() - start)
    if not is_fleet(folder):  # every recording has failed
        return report, _NOTHING
    with FleetStore(folder, scope=None) as fleet:
        return report, fleet.info()


def _total(reports: Sequence[IndexReport]) -> IndexReport:
    return IndexReport(*map(sum, zip((0, 0, 0, 0, 0.0), *map(astuple, reports), strict=True)))


def _opened(
    named: Named, settings: Settings, topics: Sequence[str], failed: Failed
) -> Iterator[tuple[str, "Source"]]:
    """Open each recording in its turn."""
    from shallowstream_ros.inputs.source import open_recording

    for path, name in named.items():
        try:
            yield name, open_recording(path, settings, topics)
        except InputError as error:
            _pass_over(name, error, named, failed)


def _pass_over(name: str, error: InputError, named: Named, failed: Failed) -> None:
    """One of several recordings that cannot be read costs only a warning."""
    if len(named) == 1:
        raise error
    failed[name] = str(error)
    logger.warning("%s; going on without it", error)
