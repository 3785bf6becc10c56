"""The one reader of a question: it gives every word a role, and gathers what they say into a plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from shallowstream_ros.language.grammar import Step, match
from shallowstream_ros.language.naming import plain_name, with_article
from shallowstream_ros.language.numbers import value_of
from shallowstream_ros.language.plan import NEAR_RADIUS, Kind, Plan, Role, Tense, Thing, Word
from shallowstream_ros.language.tokens import HAN, Token, normalised, tokens_of
from shallowstream_ros.requests import Order

_MOST_TOKENS = 120  # no question that the grammar knows is longer
_SCOPES = (Role.TIME, Role.PLACE, Role.CAMERA)
_OF_ONE_SPOT = (Kind.LOOK, Kind.READ, Kind.STILL, Kind.ACTION, Kind.INVENTORY, Kind.CHANGE)
_KINDS = {kind.name.lower(): kind for kind in Kind}
_ORDERS = {"latest": Order.LATEST, "earliest": Order.EARLIEST, "nearest": Order.NEAREST}


@dataclass
class _Part:
    """A mark of the grammar, and the tokens from it to the next mark."""

    mark: str
    value: str = ""
    roles: dict[Token, Role] = field(default_factory=dict)

    def having(self, role: Role) -> list[Token]:
        return [token for token, own in self.roles.items() if own == role]


def read(question: str, places: Sequence[str] = (), cameras: Sequence[str] = (), about: str = "") -> Plan:
    """Read a question. Raises InvalidError if it is too long.

    `places` are the named places and `cameras` the cameras' topics. `about` names what "it" means.
    """
    return read_as("question", question, places, cameras, about)


def read_as(
    rule: str, text: str, places: Sequence[str] = (), cameras: Sequence[str] = (), about: str = ""
) -> Plan:
    """Read a text by one of the grammar's rules: "question" or "condition"."""
    text = normalised(text)
    return _Reading(text, _steps(rule, tokens_of(text, places)), cameras, about).plan()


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


class _Reading:
    """Turns the grammar's steps into a plan. What the plan cannot carry becomes unread."""

    def __init__(self, text: str, steps: list[Step], cameras: Sequence[str], about: str) -> None:
        self._text = text
        self._cameras = cameras
        self._about = about
        self._steps = steps
        self._roles = {step.token: step.role for step in steps if step.token}
        self._parts = [_Part("")]
        for step in steps:
            if step.token:
                self._parts[-1].roles[step.token] = step.role
                continue
            mark, _, value = step.mark.partition(" ")
            if mark != "t":  # the parts of a time are for `span_of`
                self._parts.append(_Part(mark, value))
        self._marks = {part.mark for part in self._parts}
        self._kind = next((_KINDS[part.mark] for part in self._parts if part.mark in _KINDS), Kind.OTHER)

    def plan(self) -> Plan:
        if {"every", "either"} <= self._marks:
            self._unread(self._having(Role.QUANTIFIER))
        if "topic" in self._marks and "it" not in self._marks:
            self._drop_topic()
        if {"chat", "it"} <= self._marks and "topic" not in self._marks:  # "it" may be anything in the chat
            self._unread(self._marked("it")[0].having(Role.NAME))
        if self._kind in (Kind.LOOK, Kind.READ):
            self._refuse_lasting()
        things = self._things()
        tense = self._tense()
        order = self._order()
        near = self._near()
        cameras = self._topics()
        quoted = self._only("quoted", Role.QUOTED)
        unknown_place = self._only("unknown-place", Role.PLACE)
        if "here" in self._marks and not unknown_place:
            unknown_place = self._here(tense)
        return Plan(
            kind=self._kind,
            question=self._question(),
            things=things,
            every="every" in self._marks,
            negated="negated" in self._marks,
            tense=tense,
            order=order,
            side=next((side for side in ("before", "after") if side in self._marks), ""),
            times=tuple(self._written(list(part.roles)) for part in self._marked("time")),
            places=self._places(),
            unknown_place=unknown_place,
            near=near,
            cameras=cameras,
            quoted=quoted,
            yes_or_no="yes-or-no" in self._marks and all(t.word != "or" for t in self._having(Role.DETAIL)),
            chinese=bool(HAN.search(self._text)),
            words=self._words(),
        )

    def _drop_topic(self) -> None:
        """A thing that is named before the question, and that the question does not take up, is unread."""
        marks = [part.mark for part in self._parts]
        start = marks.index("topic")
        end = marks.index("topic-end")
        for part in self._parts[start:end]:
            self._unread(list(part.roles))
        del self._parts[start:end]

    def _refuse_lasting(self) -> None:
        """One picture cannot tell whether a door was "ever" open, or has been open "since noon"."""
        for part in self._marked("ever"):
            self._unread(list(part.roles))
        for part in self._marked("time"):
            self._unread([token for token in part.roles if "@lasting" in token.keys])

    def _things(self) -> tuple[Thing, ...]:
        mentions: list[list[_Part]] = []
        for part in self._parts:
            if part.mark == "thing":
                mentions.append([])
            if mentions and part.mark != "it":
                mentions[-1].append(part)
        things = [self._thing(parts) for parts in mentions]
        if "shared-anchor" in self._marks:  # "cars or trucks on the road"
            last = things[-1]
            things = [replace(thing, anchor=last.anchor, anchor_name=last.anchor_name) for thing in things]
        if self._means_about():
            things.insert(0, Thing(plain_name(self._about)))
        return tuple(things)

    def _thing(self, parts: list[_Part]) -> Thing:
        """Gather a thing from its mark and those after it. The mark may give the name itself."""
        name = [token for part in parts for token in part.having(Role.NAME)]
        anchor = [token for part in parts for token in part.having(Role.ANCHOR)]
        others = [part.having(Role.ANCHOR) for part in parts if part.mark == "anchor-name"]
        lacks = [
            part.value or self._written(part.having(Role.NEGATION)) for part in parts if part.mark == "lacks"
        ]
        return Thing(
            name=parts[0].value or self._name(name),
            anchor=self._written(anchor),
            anchor_name=self._name(others[0]) if others else "",
            lacks=" and ".join(lacks),
        )

    def _means_about(self) -> bool:
        """In "I lost my hat, did you see it?", "it" is the hat and no follow-up."""
        return bool(self._about) and "it" in self._marks and "topic" not in self._marks

    def _name(self, tokens: list[Token]) -> str:
        """A Chinese name stays as it is, for the reply."""
        written = self._written(tokens)
        if not written or HAN.search(written):
            return written
        if self._kind == Kind.LOOK and "@open" in tokens[0].keys:  # "What animal did you pass?"
            return with_article(written)
        return plain_name(written)

    def _places(self) -> tuple[str, ...]:
        """A place in a name limits a look ("Is the kitchen door open?"), but no search ("a kitchen knife")."""
        limiting = {Role.PLACE, Role.ANCHOR, Role.DETAIL}
        if self._kind in _OF_ONE_SPOT:
            limiting.add(Role.NAME)
        tokens = [token for token, role in self._roles.items() if role in limiting and "@place" in token.keys]
        return tuple(dict.fromkeys(token.word for token in tokens))

    def _tense(self) -> Tense:
        if "now" in self._marks and "time" not in self._marks:
            return Tense.NOW
        if "past" in self._marks or "present" not in self._marks or "time" in self._marks:
            return Tense.PAST
        if "here" in self._marks and self._kind in (Kind.SEEN, Kind.COUNT):
            return Tense.NOW
        return Tense.PRESENT

    def _here(self, tense: Tense) -> str:
        """ "Here" is what is in view now. Of the past, it is a place that has no name."""
        if tense == Tense.NOW or self._kind in (Kind.CHANGE, Kind.STILL, Kind.WHEREABOUTS, Kind.LOOK):
            for part in self._marked("here"):
                self._roles.update(dict.fromkeys(part.having(Role.PLACE), Role.FILLER))
            return ""
        return self._only("here", Role.PLACE)

    def _order(self) -> Order:
        said = {_ORDERS[mark] for mark in self._marks if mark in _ORDERS}
        if len(said) > 1:
            self._unread(self._having(Role.ORDER))
        implied = [_ORDERS[part.value] for part in self._marked("implies")]
        return min(said or implied, default=Order.BEST)

    def _near(self) -> tuple[float, float, float] | None:
        if len(self._marked("x")) != 1:
            if "x" in self._marks:
                self._unread(self._having(Role.PLACE))
            return None
        numbers = {"radius": NEAR_RADIUS}
        for part in self._parts:
            if part.mark in ("x", "y", "radius"):
                words = [token.word for token in part.roles if token.keys & {"-", "@number"}]
                numbers[part.mark] = value_of(words)
        return numbers["x"], numbers["y"], numbers["radius"]

    def _topics(self) -> tuple[str, ...]:
        """A camera is called by its topic, or by words that are in its topic."""
        topics: list[str] = []
        for part in self._marked("camera"):
            said = [token.word for token in part.having(Role.CAMERA) if not token.keys & {"camera", "@han"}]
            said = part.value.split() or said
            fitting = [topic for topic in self._cameras if _pieces(" ".join(said)) <= _pieces(topic)]
            if not fitting or topics:
                self._unread(self._having(Role.CAMERA))
                return ()
            topics = [topic for topic in fitting if topic.lower() in said] or fitting
        return tuple(topics)

    def _only(self, mark: str, role: Role) -> str:
        """Return the words after a mark. The plan has room for one such phrase, so any more are unread."""
        parts = self._marked(mark)
        for part in parts[1:]:
            self._unread(part.having(role))
        return self._written(parts[0].having(role)) if parts else ""

    def _question(self) -> str:
        """A place that has no name stays in, since a picture may show what kind of place it is."""
        unnamed = set()
        for before, part in zip(self._parts, self._parts[1:], strict=False):
            if part.mark == "unknown-place":
                unnamed.update(part.having(Role.PLACE), before.having(Role.PLACE)[-1:])
        pronouns = {token for part in self._marked("it") for token in part.having(Role.NAME)[:1]}
        subjects = {token for part in self._marked("subject") for token in part.having(Role.PLACE)}
        pieces = []
        before = ""
        for token, role in self._roles.items():
            space = " " if self._text[token.start - 1 : token.start] == " " else ""
            if token in pronouns and self._means_about():
                pieces.append(space + re.sub(r"^an? ", "the ", plain_name(self._about)))
            elif role not in _SCOPES or token in unnamed or token in subjects:
                pieces.append(space + self._text[token.start : token.end])
            elif role == Role.PLACE and before in (
                "is",
                "are",
                "was",
                "were",
                "'s",
            ):  # "What is on the shelf?"
                pieces.append(" there")
            before = token.word
        return "".join(pieces).strip(", ")

    def _words(self) -> tuple[Word, ...]:
        words = []
        for role, tokens in groupby(self._roles, key=self._roles.__getitem__):
            words.append(Word(self._written(list(tokens)), role))
        return tuple(words)

    def _written(self, tokens: list[Token]) -> str:
        """Return the tokens as the user wrote them, with a space where something was left out."""
        pieces = []
        for before, token in zip([None, *tokens], tokens, strict=False):
            if before and before.end != token.start:
                pieces.append(" ")
            pieces.append(self._text[token.start : token.end])
        return "".join(pieces)

    def _marked(self, mark: str) -> list[_Part]:
        return [part for part in self._parts if part.mark == mark]

    def _having(self, role: Role) -> list[Token]:
        return [token for token, own in self._roles.items() if own == role]

    def _unread(self, tokens: list[Token]) -> None:
        self._roles.update(dict.fromkeys(tokens, Role.UNREAD))


def _pieces(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.lower()))
