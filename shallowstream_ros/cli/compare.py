"""shallowstream compare"""

from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

import click

from shallowstream_ros.cli.output import echo, json_option, print_json, print_table
from shallowstream_ros.cli.score import print_costs

_LONGEST_TEXT = 60


@click.command("compare")
@click.argument("first", metavar="A", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("second", metavar="B", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def command(first: Path, second: Path, as_json: bool) -> None:
    """Give each difference from the results A to B with a paired interval, and list what flipped.

    A baseline's or an ablation's results are in RESULTS.run/methods.
    """
    from shallowstream_ros.evaluation.comparing import compare
    from shallowstream_ros.evaluation.results import read_results

    comparison = compare(read_results(first.expanduser()), read_results(second.expanduser()))
    if as_json:
        print_json(comparison)
        return
    if comparison.settings:
        print_table([("made with", "A", "B"), *((name, *both) for name, both in comparison.settings.items())])
        echo()
    rows: list[Sequence[object]] = [
        ("percent", "questions", "A", "B", "B - A (95% interval)", "gained", "lost", "p")
    ]
    for name, measure in comparison.measures.items():
        change = measure.difference
        shares = (f"{measure.first:.0f}", f"{measure.second:.0f}")
        rows.append(
            (
                name.replace("_", " "),
                change.count,
                *shares,
                change,
                change.gained,
                change.lost,
                f"{change.p:.2g}",
            )
        )
    print_table(rows)
    echo()
    print_costs(dict(zip("AB", comparison.costs, strict=True)))
    if comparison.flipped:
        rows = [("line", "question", "A", "B")]
        for flip in comparison.flipped:
            sides = [
                f"{outcome}: {reply}" for outcome, reply in zip(flip.outcomes, flip.replies, strict=True)
            ]
            rows.append((flip.number, *(shorten(text, _LONGEST_TEXT) for text in (flip.question, *sides))))
        print_table(rows)
        echo()
    echo(f"{len(comparison.flipped)} of {comparison.paired} questions flipped.")
    if any(comparison.unpaired):
        in_first, in_second = comparison.unpaired
        echo(f"Left out, as the other lacks them or has other labels: {in_first} of A, {in_second} of B.")
