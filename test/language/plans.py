"""Writes a plan in one line, so that a table of wordings can say all that is expected of each."""

from shallowstream_ros.language.plan import Tense
from shallowstream_ros.language.reader import read

PLACES = ["kitchen", "loading bay", "ward 5", "shelf", "lobby", "workshop"]
CAMERAS = ["/front/image_raw", "/rear/image_raw"]


def plan_of(question, about=""):
    return read(question, PLACES, CAMERAS, about)


def in_brief(plan):
    things = [" @".join(filter(None, [thing.name, thing.anchor])) for thing in plan.things]
    pieces = [plan.kind.name.lower(), (" & " if plan.every else " | ").join(things)]
    pieces += [plan.tense.name.lower() * (plan.tense != Tense.PAST), plan.side]
    pieces += [plan.order.name.lower() * bool(plan.order), "negated" * plan.negated, "y/n" * plan.yes_or_no]
    pieces += [f"time {words}" for words in plan.times]
    pieces += [f"place {name}" for name in plan.places]
    pieces += [f"camera {topic}" for topic in plan.cameras]
    pieces += [
        f"{name} {value}" for name in ("unknown_place", "near", "quoted") if (value := getattr(plan, name))
    ]
    return "; ".join(filter(None, pieces))
