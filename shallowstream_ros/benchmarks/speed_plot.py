"""The speed benchmark as a picture."""

import io

from matplotlib.figure import Figure

from shallowstream_ros.benchmarks.speed import PRODUCT, Speed
from shallowstream_ros.outputs import Output

_TITLE = "shallowstream bench speed"  # in the file's metadata, by which an earlier plot is known
_PANELS = {
    "index_ms": "indexing a second of video",
    "first_token_ms": "first token",
    "end_to_end_ms": "10 s of video, then a question",
}


def is_plot(start: bytes) -> bool:
    return start.startswith((b"\x89PNG", b"<?xml", b"%PDF")) and _TITLE.encode() in start


def save_plot(speed: Speed, output: Output) -> None:
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    names = list(speed.methods)[::-1]
    colours = ["tab:blue" if name == PRODUCT else "silver" for name in names]
    for axes, (field, title) in zip(
        figure.subplots(1, len(_PANELS), sharey=True), _PANELS.items(), strict=True
    ):
        bars = axes.barh(names, [getattr(speed.methods[name], field) for name in names], color=colours)
        axes.bar_label(bars, fmt="%.0f", padding=3)
        axes.set(title=title, xlabel="milliseconds; less is better")
        axes.margins(x=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    data = io.BytesIO()
    figure.savefig(data, format=output.path.suffix[1:].lower(), dpi=110, metadata={"Title": _TITLE})
    output.write(data.getvalue())
