"""The report's charts, as SVG pictures. Their greys can be read on a light page and on a dark one."""

import io
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shallowstream_ros.evaluation.report.contents import Card
from shallowstream_ros.evaluation.scores import Scores
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.types import Timing
from shallowstream_ros.web.assets import data_url

_GREY = "#7d869a"
_MOST_BARS = 200


def stages(timing: Timing) -> dict[str, float]:
    """Split a question's time into stages that add up to its total."""
    parts = {
        "queue": timing.queue_ms,
        "gate": timing.gate_ms,
        "search": timing.search_ms,
        "prefill": timing.prefill_ms,
    }
    return {**parts, "decode": max(timing.total_ms - sum(parts.values()), 0.0)}


def latency_chart(cards: Sequence[Card]) -> str:
    shown = spread(cards, _MOST_BARS)
    numbers, split = [card.number for card in shown], [stages(card.result.timing) for card in shown]
    axes = _axes("question", "seconds")
    below = [0.0] * len(shown)
    for stage in split[0]:
        seconds = [parts[stage] / 1000 for parts in split]
        axes.bar(numbers, seconds, 0.8 * len(cards) / len(shown), below, label=stage)
        below = [bottom + height for bottom, height in zip(below, seconds, strict=True)]
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, labelcolor=_GREY, ncol=5, loc="lower center", bbox_to_anchor=(0.5, 1))
    return _picture(axes)


def reliability_chart(scores: Scores) -> str:
    axes = _axes("seen", "% that showed the thing")
    bands = scores.reliability
    bars = axes.bar(
        [(band.low + band.high) / 2 for band in bands],
        [band.shown.percent for band in bands],
        [0.95 * (band.high - band.low) for band in bands],
    )
    axes.bar_label(bars, [str(band.shown.count) for band in bands], color=_GREY)
    axes.plot([0, 1], [0, 100], "--", color=_GREY)
    return _picture(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(6.4, 3.2), layout="constrained").subplots()
    axes.set_xlabel(across, color=_GREY)
    axes.set_ylabel(up, color=_GREY)
    axes.tick_params(colors=_GREY)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GREY)
    return axes


def _picture(axes: Axes) -> str:
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "shallowstream"}):  # so that the same results give the same file
        axes.get_figure().savefig(svg, format="svg", transparent=True, metadata={"Date": None})  # type: ignore[union-attr]
    return data_url(svg.getvalue(), "image/svg+xml")
