"""Fits the shipped confidences, starting from the default ones. README.md has the command."""

import json
import math
from dataclasses import asdict
from itertools import chain
from pathlib import Path

import click
from rooms import rooms
from tqdm import tqdm

from shallowstream_ros import Settings, VisualMemory
from shallowstream_ros.encoders.confidences import Confidences, Line, read_confidences
from shallowstream_ros.encoders.profile import SHIPPED
from shallowstream_ros.evaluation import refitting
from shallowstream_ros.evaluation.questions import read_questions
from shallowstream_ros.language.naming import plain_name, with_article
from shallowstream_ros.steps import finish
from shallowstream_ros.things.recognising import line_for

HERE = Path(__file__).parent
# With these no look spares the next, so each line is also fitted where an earlier one would have settled it.
_UNSURE = {
    "thing_look": Line(weights={}, constant=-1.0),
    "standing_look": Line(weights={}, constant=-1.0),
    "crop_look": Line(weights={}, constant=0.0),
}
_LEAST_TO_DESCRIBE = 0.9  # below it, a third of the default answerer's descriptions are wrong
_SAME_SPOT = 0.16  # metres


def examples_from(
    memory_dir: Path, name: str, confidences: Confidences
) -> tuple[list[refitting.Example], str]:
    """Return the examples that one set of questions gives, and the file name for the memory's models."""
    questions = read_questions(HERE / f"{name}.jsonl")
    with VisualMemory(Settings(memory_dir=str(memory_dir), timeout=600), read_only=True) as memory:
        examples = refitting.collect(memory, confidences, tqdm(questions, name, disable=None))
        return examples, memory.engine.parts.confidences_name


def examples_from_rooms(folder: Path, confidences: Confidences) -> list[refitting.Example]:
    examples = []
    models = None
    for frames, questions in tqdm(rooms(folder), "rooms", disable=None):
        with VisualMemory(Settings(prefill="lazy", read_text=False, timeout=600), models=models) as memory:
            models = memory.models
            memory.index(frames)
            examples += refitting.collect(memory, confidences, questions)
    return examples


def examples_from_patrol(memory_dir: Path, patrol: Path, confidences: Confidences) -> list[refitting.Example]:
    """Ask for each kind of thing in a rendered patrol, and label every match by where that kind stood.

    Its counts are asked too.
    """
    rounds = json.loads((patrol / "truth.json").read_text())["rounds"]
    spots: dict[str, list[list[float]]] = {}
    for line in (patrol / "questions.jsonl").read_text().splitlines():
        if (row := json.loads(line))["type"] == "absent":
            spots[plain_name(row["text"])] = []
    for thing in chain(*rounds):
        spots.setdefault(with_article(thing["names"][0]), []).append(thing["position"])
    counts = [one for one in read_questions(patrol / "questions.jsonl") if one.type == "count"]
    with VisualMemory(Settings(memory_dir=str(memory_dir), timeout=600), read_only=True) as memory:
        examples = [one for one in refitting.collect(memory, confidences, counts) if one.line == "count"]
        for name, positions in spots.items():
            with memory.engine.parts.toolkit() as tools:
                assert tools.recogniser
                matches = finish(tools.recogniser.matches(name, None))
            for match in matches.considered:
                at = match.track.position
                is_right = at is not None and any(math.dist(at, spot) < _SAME_SPOT for spot in positions)
                examples.append(refitting.Example(name, line_for(match.track), dict(match.signals), is_right))
    return examples


@click.command()
@click.argument("tour", type=click.Path(exists=True, path_type=Path))
@click.argument("walk", type=click.Path(exists=True, path_type=Path))
@click.argument("ade20k", type=click.Path(exists=True, path_type=Path))
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--patrol",
    "patrols",
    type=(click.Path(exists=True, path_type=Path),) * 2,
    multiple=True,
    help="A memory of a rendered patrol's two rounds, and the folder with its labels.",
)
def main(tour: Path, walk: Path, ade20k: Path, cache: Path, patrols: list[tuple[Path, Path]]) -> None:
    """TOUR and WALK are memories. CACHE keeps each round's examples; empty it when the signals change."""
    cache.mkdir(parents=True, exist_ok=True)
    confidences = read_confidences()
    for title, lines in (("looks", refitting.LOOKS), ("replies", refitting.REPLIES)):
        path = cache / f"{title}.json"
        if not path.exists():
            asking = confidences.model_copy(update=_UNSURE) if title == "looks" else confidences
            from_tour, file_name = examples_from(tour, "tour", asking)
            from_walk, _ = examples_from(walk, "walk", asking)
            from_rooms = examples_from_rooms(ade20k, asking)
            from_patrols = chain(*(examples_from_patrol(*patrol, asking) for patrol in patrols))
            rows = [asdict(example) for example in chain(from_tour, from_walk, from_rooms, from_patrols)]
            path.write_text(json.dumps({"file_name": file_name, "examples": rows}))
        kept = json.loads(path.read_text())
        examples = [refitting.Example(**row) for row in kept["examples"]]
        if title == "looks":
            # A model on a server has no fit of its own, so this is fitted for the default line.
            plain_verdict = refitting.fit_plain_verdict(confidences.verified_look, examples)
            click.echo(f"plain_verdict, for confidences-default.json: {plain_verdict}")
        fits = refitting.fit_lines(confidences, lines, examples)
        confidences = refitting.with_fits(confidences, fits)
        for name, fit in fits.items():
            sure = [label for chance, label in fit.held_out if chance >= 0.9]
            click.echo(
                f"{name}: {sum(label for _, label in fit.held_out)} of {fit.line.examples} true; held out, "
                f"AUROC {fit.auroc:.2f}, and {sum(sure)} of {len(sure)} true at 0.9 or more"
            )
    confidences = confidences.model_copy(update={"least_to_describe": _LEAST_TO_DESCRIBE})
    (SHIPPED / kept["file_name"]).write_bytes(confidences.to_bytes())


if __name__ == "__main__":
    main()
