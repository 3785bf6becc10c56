"""Serves a `Teach`."""

from dataclasses import replace

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.naming import name_key
from shallowstream_ros.questions.listing import thing_of
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import MAX_LESSONS, MAX_REJECTED, Teach
from shallowstream_ros.store.lessons import load_lessons, save_lesson
from shallowstream_ros.store.things import load_tracks
from shallowstream_ros.store.tracks import Lesson
from shallowstream_ros.types import Thing


def teach(tools: Toolkit, request: Teach) -> Thing:
    inventory, store = tools.inventory, tools.store
    tracks = load_tracks(store, [request.id])
    if not tracks:
        raise InvalidError(f"id: there is no thing {request.id}; list the things for their ids")
    (track,) = tracks
    lesson = amended(track.lesson, request)
    if track.is_person and (lesson.name or lesson.note):
        raise InvalidError("that is a person, and the memory keeps no names or notes of people")
    if tools.places.named(lesson.name) and lesson.name != track.lesson.name:
        raise InvalidError(f"name: '{lesson.name}' is a place already, and a question could mean either")
    if lesson != track.lesson:
        if track.lesson == Lesson() and len(load_lessons(store)) >= MAX_LESSONS:
            raise InvalidError(f"{MAX_LESSONS} things have been taught already, which is the limit")
        save_lesson(store, track.id, lesson)
    return thing_of(tools, inventory.named(replace(track, lesson=lesson)))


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
