"""shallowstream report"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import READING, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.outputs import Output
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.database import FILE_NAME


@click.command("report")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    help="The page to write. Default: report.html.",
)
@click.option(
    "--round",
    "number",
    type=click.IntRange(0),
    help="The first is 1, and 0 takes all of a memory. Default: the last.",
)
@settings_options(*READING)
@json_option
def command(path: Path, out: Path, number: int | None, settings: Settings, as_json: bool) -> None:
    """Write one self-contained HTML page about PATH: a round of a memory, or the output of `eval`.

    A round's report has what was covered, what changed, and the alerts. Only its changes need the models.
    """
    from shallowstream_ros.evaluation.report.contents import read_report
    from shallowstream_ros.evaluation.report.page import is_report, render
    from shallowstream_ros.evaluation.report.survey import LAST

    path, out = path.expanduser(), out.expanduser()
    if out.name.startswith(FILE_NAME):  # SQLite's side files may be empty, or yet to be made
        raise InvalidError(f"will not overwrite {out}, which is named as a memory's files are")
    output = Output(out, "a report", is_report)
    report = read_report(path, settings, LAST if number is None else number)
    page = render(report).encode(errors="replace")
    output.write(page)
    size = len(page)
    if as_json:
        print_json(
            {
                "out": out,
                "size_bytes": size,
                "keyframes": report.survey and report.survey.info.keyframes,
                "events": report.survey and report.survey.info.events,
                "round": report.survey and report.survey.round and report.survey.round.number,
                "changes": report.changes and len(report.changes.changes),
                "questions": len(report.cards),
                "misses": sum(card.result.mark == "miss" for card in report.cards),
                "notes": report.notes,
            }
        )
        return
    for note in report.notes:
        echo(note, err=True)
    echo(f"Wrote {out} ({size / 1e3:,.0f} kB).")
