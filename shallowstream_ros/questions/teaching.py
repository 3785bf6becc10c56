"""Serves a `Teach`."""

from contextlib import nullcontext
from dataclasses import replace

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.naming import name_key
from shallowstream_ros.questions.listing import required_track, thing_of
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import MAX_LESSONS, MAX_REJECTED, Teach
from shallowstream_ros.store.lessons import load_lessons, save_lesson
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import current_id
from shallowstream_ros.store.tracks import Lesson, Track
from shallowstream_ros.types import Thing


def teach(tools: Toolkit, request: Teach) -> Thing:
    inventory, store = tools.inventory, tools.store
    track = required_track(store, request.id)
    lesson = amended(track.lesson, request)
    if track.is_person and (lesson.name or lesson.note):
        raise InvalidError("that is a person, and the memory keeps no names or notes of people")
    if tools.places.named(lesson.name) and lesson.name != track.lesson.name:
        raise InvalidError(f"name: '{lesson.name}' is a place already, and a question could mean either")
    if lesson != track.lesson:
        if track.lesson == Lesson() and len(load_lessons(store)) >= MAX_LESSONS:
            raise InvalidError(f"{MAX_LESSONS} things have been taught already, which is the limit")
        _save(store, track, lesson)
    return thing_of(tools, inventory.named(replace(track, lesson=lesson)))


def _save(store: Store, track: Track, lesson: Lesson) -> None:
    """In a fleet, the memory that has the old lesson keeps the new, or else the first to see the thing."""
    owners = dict(store.owner(one.number) for one in track.observations)
    things = [(owner, current_id(owner, number)) for owner, number in owners.items()]
    taught = [(owner, thing) for owner, thing in things if load_lessons(owner, [thing])]
    for owner, thing in taught or things[:1]:
        with nullcontext(store) if owner is store else Store(owner.folder, read_only=False) as writer:
            save_lesson(writer, thing, lesson)


def amended(old: Lesson, request: Teach) -> Lesson:
    """The latest word holds: a name lifts its own rejection, and a rejection takes that name away."""
    lesson = Lesson() if request.reset else old
    name = " ".join(request.name.split())
    if name and name_key(name) == name_key(request.reject):
        raise InvalidError("name and reject are the same")
    if name:
        rejected = tuple(key for key in lesson.rejected if key != name_key(name))
        lesson = replace(lesson, name=name, rejected=rejected)
    if key := name_key(request.reject):
        kept = "" if name_key(lesson.name) == key else lesson.name
        lesson = replace(lesson, name=kept, rejected=tuple(dict.fromkeys([*lesson.rejected, key])))
    if len(lesson.rejected) > MAX_REJECTED:
        raise InvalidError(
            f"reject: it has {MAX_REJECTED} rejected names, which is the limit; name it instead"
        )
    return replace(lesson, note=request.note.strip() or lesson.note)
