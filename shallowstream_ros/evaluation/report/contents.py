"""Gathers what a report shows, from a memory folder or from an evaluation and its run folder."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from shallowstream_ros.engine.folder_backend import FolderBackend
from shallowstream_ros.errors import ModelError, StoreError
from shallowstream_ros.evaluation.journal import MEMORY, run_folder
from shallowstream_ros.evaluation.report.pictures import LARGE, SMALL, Box, Thumbnail, outline, thumbnail
from shallowstream_ros.evaluation.report.survey import LAST, MAX_ALERTS, Survey, survey
from shallowstream_ros.evaluation.results import Hit, Result, read_results
from shallowstream_ros.evaluation.scores import Scores, score
from shallowstream_ros.requests import MAX_TIMEOUT, Changes
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import open_reader
from shallowstream_ros.store.overview import keyframe_in
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND, ChangesResult
from shallowstream_ros.web.assets import data_url

MAX_PICTURES = 1500
_MAX_LARGE = 500


@dataclass(frozen=True)
class Exhibit:
    hit: Hit
    picture: Thumbnail | None
    box: Box | None


@dataclass
class Card:
    """One question. `wanted` is a frame from its labelled span, with its offset, if no evidence was."""

    number: int
    result: Result
    exhibits: list[Exhibit] = field(default_factory=list)
    wanted: tuple[float, Thumbnail] | None = None


@dataclass
class Report:
    """`notes` say what is missing from it, and why."""

    title: str
    survey: Survey | None = None
    changes: ChangesResult | None = None
    pictures: dict[int, str] = field(default_factory=dict)
    """Those of the changes and the alerts, as data URLs, by keyframe."""
    scores: Scores | None = None
    cards: list[Card] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_report(path: Path, settings: Settings | None = None, number: int = LAST) -> Report:
    """A memory's report is on the round of this number, or with 0 on all of it."""
    report, settings = Report(path.resolve().name), settings or Settings()
    if path.is_dir():
        with open_reader(path) as store:
            _add_round(report, store, settings, number)
        return report

    results = read_results(path)
    report.scores = score(results)
    report.cards = [Card(number, result) for number, result in enumerate(results, 1)]
    folder = run_folder(path)
    illustrated = _illustrate(report, folder)
    if not folder.is_dir():
        report.notes.append(f"{folder.name} is not beside the results, so there are no pictures or events.")
    elif not (folder / MEMORY).is_dir():
        report.notes.append(
            "This run kept no memory, so there are no events. A replay of one memory, without Ray, keeps it."
        )
    else:
        try:
            with Store(folder / MEMORY, read_only=True) as store:
                report.survey = survey(store, settings, 0)
                for card in illustrated:
                    card.wanted = _wanted(card.result, store)
        except StoreError as error:
            report.notes.append(f"There are no events: {error}.")
    return report


def _add_round(report: Report, store: Store, settings: Settings, number: int) -> None:
    found = report.survey = survey(store, settings, number)
    report.notes += [f"This is partial, and leaves out {line}." for line in store.left_out()]
    if len(found.alerts) > MAX_ALERTS:
        report.notes.append(f"Only the last {MAX_ALERTS} alerts are shown.")
    if found.round and not found.info.things:
        report.notes.append("The memory holds no things, so it cannot tell what has changed.")
    elif found.round:
        try:
            with closing(FolderBackend(settings.replace(memory_dir=str(store.folder)))) as backend:
                report.changes = backend.call(Changes(timeout=MAX_TIMEOUT, round=found.round.number))
        except ModelError as error:
            report.notes.append(f"The changes are left out: {error}.")
    frames = [alert.evidence for alert in found.alerts[:MAX_ALERTS] if alert.evidence]
    for change in report.changes.changes if report.changes else ():
        frames += [change.before, change.after]
    ids = list(dict.fromkeys(frame.id for frame in frames))
    if len(ids) > _MAX_LARGE:
        report.notes.append("To keep the page small, the later changes have no pictures.")
    for key, jpeg in store.blobs("images", ids[:_MAX_LARGE]).items():
        report.pictures[key] = data_url(jpeg, "image/jpeg")


def _illustrate(report: Report, folder: Path) -> list[Card]:
    """Give every card its exhibits, and return those that had room for pictures. Misses come first."""
    total = sum(len(card.result.evidence) for card in report.cards)
    limits, room, illustrated = LARGE if total <= _MAX_LARGE else SMALL, MAX_PICTURES, []
    for card in sorted(report.cards, key=lambda card: card.result.mark != "miss"):
        room -= len(card.result.evidence) + _looked_elsewhere(card.result)
        if room >= 0:
            illustrated.append(card)
        for hit in card.result.evidence:
            # By name alone: the folder may have moved, and a results file must not pull in other files.
            file = folder / Path(hit.image or "").name
            picture = thumbnail(file.read_bytes(), limits) if room >= 0 and file.is_file() else None
            card.exhibits.append(Exhibit(hit, picture, outline(hit, picture) if picture else None))
    if room < 0 and folder.is_dir():
        report.notes.append(
            f"To keep the page small, only {len(illustrated)} questions have pictures, misses first."
        )
    return illustrated


def _looked_elsewhere(result: Result) -> bool:
    return result.findable and not any(result.shown_at(hit.offset) for hit in result.evidence)


def _wanted(result: Result, store: Store) -> tuple[float, Thumbnail] | None:
    for start, end in result.spans if _looked_elsewhere(result) else ():
        frame = keyframe_in(store, start, end)
        if frame and (picture := thumbnail(store.blobs("images", [frame.id]).get(frame.id), SMALL)):
            return frame.offset_ns / SECOND, picture
    return None
