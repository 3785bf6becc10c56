"""The one reader of a question: it gives every word a role, and gathers what they say into a plan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from shallowstream_ros.language.grammar import Step, match
from shallowstream_ros.language.lexicon import HAN
from shallowstream_ros.language.naming import name_key, plain_name, with_article
from shallowstream_ros.language.numbers import value_of
from shallowstream_ros.language.plan import NEAR_RADIUS, Kind, Mention, Plan, Relation, Role, Tense
from shallowstream_ros.language.sentence import SCOPES, Part, Sentence
from shallowstream_ros.language.tokens import Token, normalised, tokens_of
from shallowstream_ros.language.unread import mark_unread
from shallowstream_ros.language.writing import with_quotation
from shallowstream_ros.requests import Order
from shallowstream_ros.types import ChangeKind

_MOST_TOKENS = 120  # no question that the grammar knows is longer
_OF_ONE_SPOT = (Kind.LOOK, Kind.READ, Kind.STILL, Kind.ACTION, Kind.INVENTORY, Kind.CHANGE)
_OF_THE_VIEW = (Kind.CHANGE, Kind.STILL, Kind.WHEREABOUTS, Kind.LOOK)  # to these, "here" adds nothing
_ORDERS = {"latest": Order.LATEST, "earliest": Order.EARLIEST, "nearest": Order.NEAREST}
_BE = ("is", "are", "was", "were", "'s")
_BEFORE_A_RELATION = {*_BE, "that", "which", "who", "the", "directly", "just"}
_RELATIONS = {
    Relation.NEAR: (
        "next to",
        "right next to",
        "beside",
        "besides",
        "by",
        "near",
        "close to",
        "adjacent to",
        "at",
    ),
    Relation.IN: ("in", "inside"),
    Relation.ON: ("on", "on top of", "atop", "upon"),
    Relation.UNDER: ("under", "underneath", "beneath", "below"),
    Relation.ABOVE: ("above", "over"),
    Relation.LEFT: ("left of", "to left of", "on left of", "on left side of"),
    Relation.RIGHT: ("right of", "to right of", "on right of", "on right side of"),
    Relation.BEHIND: ("behind",),
    Relation.IN_FRONT: ("in front of",),
    Relation.BETWEEN: ("between and", "in between and"),
}


def read(
    question: str,
    places: Sequence[str] = (),
    cameras: Sequence[str] = (),
    about: str = "",
    taught: Sequence[str] = (),
) -> Plan:
    """Read a question. Raises InvalidError if it is too long.

    `places` are the named places and `cameras` the cameras' topics. `about` names what "it" means.
    `taught` are the names that users have given to things.
    """
    return read_as("question", question, places, cameras, about, taught)


def read_as(
    rule: str,
    text: str,
    places: Sequence[str] = (),
    cameras: Sequence[str] = (),
    about: str = "",
    taught: Sequence[str] = (),
) -> Plan:
    """Read a text by one of the grammar's rules: "question" or "condition"."""
    text = normalised(text)
    sentence = Sentence(text, _steps(rule, tokens_of(text, places, taught)))
    mark_unread(sentence)
    # In "I lost my hat, did you see it?", "it" is the hat and no follow-up.
    follows_up = sentence.has("it") and not sentence.has("topic")
    plan = _plan(sentence, cameras, plain_name(about) if follows_up else "")
    is_taught = any(name_key(thing.name) == name_key(name) for thing in plan.things for name in taught)
    return plan if is_taught else with_quotation(plan, text)


def _steps(rule: str, tokens: list[Token]) -> list[Step]:
    if len(tokens) > _MOST_TOKENS:
        return [Step(token, Role.UNREAD) for token in tokens]
    steps = match(rule, tokens, "aside") or match(rule, tokens, "aside", unread=True)
    if steps:
        roles = [step.role for step in steps if step.token and step.role != Role.FILLER]
        if roles.count(Role.UNREAD) <= len(roles) / 2:
            return steps
    # It is no question that the grammar knows, but with choices it is still answered, within its scope.
    return match("other", tokens, "aside") or []


def _plan(sentence: Sentence, cameras: Sequence[str], about: str) -> Plan:
    tense = _tense(sentence)
    topics = _topics(sentence, cameras)
    unknown_place = _unknown_place(sentence, tense)
    offers_a_choice = any(token.word == "or" for token in sentence.having(Role.DETAIL))
    return Plan(
        kind=sentence.kind,
        words=sentence.words(),
        question=_question(sentence, about),
        things=_things(sentence, about),
        every=sentence.has("every"),
        negated=sentence.has("negated"),
        tense=tense,
        order=_order(sentence),
        side=next(filter(sentence.has, ("before", "after")), ""),
        times=_times(sentence),
        places=_places(sentence),
        unknown_place=unknown_place,
        near=_near(sentence),
        cameras=topics,
        quoted=_first(sentence, "quoted", Role.QUOTED),
        yes_or_no=sentence.has("yes-or-no") and not offers_a_choice,
        changes=tuple(
            ChangeKind[kind.upper()] for part in sentence.marked("became") for kind in part.value.split()
        ),
        asks_for_a_name=sentence.has("which-place"),
        chinese=bool(HAN.search(sentence.text)),
    )


def _things(sentence: Sentence, about: str) -> tuple[Mention, ...]:
    mentions: list[list[Part]] = []
    for part in sentence.parts:
        if part.mark == "thing":
            mentions.append([])
        if mentions and part.mark != "it":
            mentions[-1].append(part)
    things = [_thing(sentence, parts) for parts in mentions]
    if sentence.has("shared-anchor") and things:  # "cars or trucks on the road"
        last = things[-1]
        things = [replace(last, name=thing.name, lacks=thing.lacks) for thing in things]
    if about:  # where it stands matters in "Did you see the dog before it?"
        marks = [part.mark for part in sentence.parts]
        things.insert(marks[: marks.index("it")].count("thing"), Mention(about))
    return tuple(things)


def _thing(sentence: Sentence, parts: list[Part]) -> Mention:
    """Gather a thing from its mark and those after it. The mark may give the name itself."""
    name = [token for part in parts for token in part.having(Role.NAME)]
    anchor = [token for part in parts for token in part.having(Role.ANCHOR)]
    others = [part.having(Role.ANCHOR) for part in parts if part.mark == "anchor-name"]
    lacks = [
        part.value or sentence.written(part.having(Role.NEGATION)) for part in parts if part.mark == "lacks"
    ]
    return Mention(
        name=parts[0].value or _name(sentence, name),
        anchor=sentence.written(anchor),
        landmarks=tuple(_name(sentence, other) for other in others),
        relation=_relation([token for token in anchor if not any(token in other for other in others)]),
        lacks=" and ".join(lacks),
    )


def _relation(tokens: list[Token]) -> Relation:
    words = " ".join(token.word for token in tokens if token.word not in _BEFORE_A_RELATION)
    return next((relation for relation, said in _RELATIONS.items() if words in said), Relation.OTHER)


def _name(sentence: Sentence, tokens: list[Token]) -> str:
    """A Chinese name stays as it is, for the reply."""
    written = sentence.written(tokens)
    if not written or HAN.search(written):
        return written
    if sentence.kind == Kind.LOOK and "@open" in tokens[0].keys:  # "What animal did you pass?"
        return with_article(written)
    return plain_name(written)


def _times(sentence: Sentence) -> tuple[str, ...]:
    times = [sentence.written(list(part.roles)) for part in sentence.marked("time")]
    if sentence.kind == Kind.CHANGE:  # what is different from a time has changed since then
        times = [re.sub(r"^from (?!.*(-| to | until | till ))", "since ", time, flags=re.I) for time in times]
    return tuple(times)


def _places(sentence: Sentence) -> tuple[str, ...]:
    """A place in a name limits a look ("Is the kitchen door open?"), but no search ("a kitchen knife")."""
    limiting = {Role.PLACE}
    for role in (Role.ANCHOR, Role.DETAIL):
        if not any("@away" in token.keys for token in sentence.having(role)):  # "outside the kitchen"
            limiting.add(role)
    if sentence.kind in _OF_ONE_SPOT:
        limiting.add(Role.NAME)
    tokens = [token for token, role in sentence.roles.items() if role in limiting and "@place" in token.keys]
    return tuple(dict.fromkeys(token.word for token in tokens))


def _unknown_place(sentence: Sentence, tense: Tense) -> str:
    """The word "here" means what is in view now. Of the past, it is a place that has no name."""
    if words := _first(sentence, "unknown-place", Role.PLACE):
        return words
    if tense != Tense.NOW and sentence.kind not in _OF_THE_VIEW:
        return _first(sentence, "here", Role.PLACE)
    for part in sentence.marked("here"):
        sentence.give(Role.FILLER, part.having(Role.PLACE))
    return ""


def _tense(sentence: Sentence) -> Tense:
    if sentence.has("time"):
        return Tense.PAST
    if sentence.has("now"):
        return Tense.NOW
    if sentence.has("past") or not sentence.has("present"):
        return Tense.PAST
    if sentence.has("here") and sentence.kind in (Kind.SEEN, Kind.COUNT):
        return Tense.NOW
    return Tense.PRESENT


def _order(sentence: Sentence) -> Order:
    """An order that is said ("first") goes before one that is implied ("the bench you passed")."""
    said = [order for mark, order in _ORDERS.items() if sentence.has(mark)]
    implied = [_ORDERS[part.value] for part in sentence.marked("implies")]
    return min(said or implied, default=Order.BEST)


def _near(sentence: Sentence) -> tuple[float, float, float] | None:
    if len(sentence.marked("x")) != 1:
        return None
    numbers = {"radius": NEAR_RADIUS}
    for part in sentence.parts:
        if part.mark in ("x", "y", "radius"):
            numbers[part.mark] = value_of(
                [token.word for token in part.roles if token.keys & {"-", "@number"}]
            )
    return numbers["x"], numbers["y"], numbers["radius"]


def _topics(sentence: Sentence, cameras: Sequence[str]) -> tuple[str, ...]:
    """A camera is called by its topic, or by words that are in its topic. One that is not known is unread."""
    topics: list[str] = []
    for part in sentence.marked("camera"):
        said = [token.word for token in part.having(Role.CAMERA) if not token.keys & {"camera", "@han"}]
        said = part.value.split() or said
        fitting = [topic for topic in cameras if _pieces(" ".join(said)) <= _pieces(topic)]
        if not fitting or topics:
            sentence.give(Role.UNREAD, sentence.having(Role.CAMERA))
            return ()
        topics = [topic for topic in fitting if topic.lower() in said] or fitting
    return tuple(topics)


def _pieces(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.lower()))


def _first(sentence: Sentence, mark: str, role: Role) -> str:
    """Return the words that have a role after the first such mark."""
    parts = sentence.marked(mark)
    return sentence.written(parts[0].having(role)) if parts else ""


def _question(sentence: Sentence, about: str) -> str:
    """Return the question for a model that looks at a frame: without its scopes, and with "it" spelt out."""
    kept = {token for part in sentence.marked("subject") for token in part.having(Role.PLACE)}
    for before, part in pairwise(sentence.parts):
        if part.mark == "unknown-place":  # a picture may show what kind of place it is
            kept.update(part.having(Role.PLACE), before.having(Role.PLACE)[-1:])
    pronouns = {token for part in sentence.marked("it") for token in part.having(Role.NAME)[:1]}
    pieces = []
    last_word = ""
    for token, role in sentence.roles.items():
        space = " " if sentence.text[token.start - 1 : token.start] == " " else ""
        if about and token in pronouns:
            pieces.append(space + re.sub(r"^an? ", "the ", about))
        elif role not in SCOPES or token in kept:
            pieces.append(space + sentence.text[token.start : token.end])
        elif role == Role.PLACE and last_word in _BE:  # "What is on the shelf?"
            pieces.append(" there")
        last_word = token.word
    return "".join(pieces).strip(", ")
