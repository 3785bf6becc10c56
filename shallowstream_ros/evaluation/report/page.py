"""Renders a report as HTML. Every value is escaped, and the page may load nothing from elsewhere."""

import re
from collections import Counter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from shallowstream_ros.evaluation.report import charts
from shallowstream_ros.evaluation.report.contents import Card, Report
from shallowstream_ros.evaluation.report.survey import MAX_ALERTS
from shallowstream_ros.serialising import to_json
from shallowstream_ros.web.assets import STYLES, ImportMap, inlined

_MOST_MARKS = 400
_HEAD = re.compile(
    rb'<!DOCTYPE html>\n<html lang="en">\n<head>\n(<meta .*\n)+<title>[^<]* \xc2\xb7 shallowstream</title>\n'
)


def is_report(start: bytes) -> bool:
    """Tell from its first bytes whether `render` made a file."""
    return bool(_HEAD.match(start))


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, duration=duration, thousands="{:,}".format)
    results = [card.result for card in report.cards]
    return environment.get_template("page.html").render(
        report=report,
        charts=charts,
        verdicts=Counter(result.mark for result in results),
        faults=Counter(fault for result in results for fault in result.faults),
        timed=[card for card in report.cards if not card.result.error],
        data=_data(report),
        styles=map(inlined, STYLES),
        imports=ImportMap.of(("words", "parts", "map"), inlined),
        script=inlined("report.js"),
    )


def _data(report: Report) -> dict[str, Any]:
    """Return what the parts that are shared with the operator's page draw."""
    survey = report.survey
    # Misses are drawn last, so that they lie on top.
    cards = sorted(report.cards, key=lambda card: card.result.mark == "miss")[-_MOST_MARKS:]
    return {
        "route": survey and to_json(survey.route),
        "round": survey and to_json(survey.round),
        "alerts": to_json(survey.alerts[:MAX_ALERTS]) if survey else [],
        "changes": to_json(report.changes),
        "marks": list(filter(None, map(_mark, cards))),
        "pictures": report.pictures,
    }


def _mark(card: Card) -> dict[str, Any] | None:
    """A found thing's mark is at its own position, with a line from its goal."""
    result = card.result
    if not (result.evidence and (pose := result.evidence[0].pose)):
        return None
    seen = result.sightings[0] if result.sightings else None
    return {
        "frame": {"pose": to_json(pose), "run": result.evidence[0].run},
        "position": (seen and seen.position) or pose.position,
        "from": seen and seen.goal and seen.goal.position,
        "tone": result.mark,
        "text": f"{card.number}. {result.question}",
        "link": f"#q{card.number}",
    }


def clock(seconds: float) -> str:
    """Spell an offset as 1:05, 2:01:05 or 3d 2:01:05."""
    minutes, second = divmod(int(max(seconds, 0)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if not hours:
        return f"{minute}:{second:02}"
    return f"{f'{days}d ' if days else ''}{hour}:{minute:02}:{second:02}"


def duration(milliseconds: float) -> str:
    return (
        f"{round(milliseconds, 1):.3g} ms" if milliseconds < 999 else f"{round(milliseconds / 1000, 1):g} s"
    )
