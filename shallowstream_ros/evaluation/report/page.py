"""Renders a report as HTML. Every value is escaped, and the page may load nothing from elsewhere."""

import base64
import hashlib
import re
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from shallowstream_ros.evaluation.report import plots
from shallowstream_ros.evaluation.report.contents import Report
from shallowstream_ros.evaluation.report.survey import evenly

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
    environment.filters.update(clock=clock, duration=duration, thousands="{:,}".format, evenly=evenly)
    script = (
        environment.get_template("script.html").render().removeprefix("<script>").removesuffix("</script>")
    )
    results = [card.result for card in report.cards]
    moments = [report.survey.info.duration if report.survey else 0.0, 1.0]
    for result in results:
        moments += [*(hit.offset for hit in result.evidence), *(end for _, end in result.spans)]
    return environment.get_template("page.html").render(
        report=report,
        plots=plots,
        maps=plots.maps(report),
        length=max(moments),
        verdicts=Counter(result.mark for result in results),
        faults=Counter(fault for result in results for fault in result.faults),
        timed=[card for card in report.cards if not card.result.error],
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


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
