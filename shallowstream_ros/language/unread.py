"""Makes unread the words that the grammar knows, but that a plan would get wrong or has no room for."""

from itertools import pairwise

from shallowstream_ros.language.plan import Kind, Role
from shallowstream_ros.language.sentence import SCOPES, Sentence


def mark_unread(sentence: Sentence) -> None:
    _topic_not_taken_up(sentence)
    _scopes_of_a_remark(sentence)
    _scopes_of_one_thing(sentence)
    _scopes_as_alternatives(sentence)
    _spans_of_one_picture(sentence)
    _negations_after_the_thing(sentence)
    _motions_in_a_name(sentence)
    _ordinals_in_space(sentence)
    _personal_names(sentence)
    _one_too_many(sentence)


def _topic_not_taken_up(sentence: Sentence) -> None:
    """In "I lost my hat, did you see it?", "it" is the hat. With no "it", the hat's part is unknown."""
    if sentence.has("topic") and not sentence.has("it"):
        parts = sentence.inside("topic")
        sentence.give(Role.UNREAD, [token for part in parts for token in part.roles])
        sentence.leave_out(parts)
    if sentence.has("remark") and sentence.has("it") and not sentence.has("topic"):
        sentence.give(
            Role.UNREAD, sentence.marked("it")[0].having(Role.NAME)
        )  # it may be anything in the remark


def _scopes_of_a_remark(sentence: Sentence) -> None:
    """In "I lost my hat yesterday. Where is it?", the time is no limit. In other kinds, it may be one."""
    parts = sentence.inside("remark")
    scopes = [token for part in parts for token, role in part.roles.items() if role in (*SCOPES, Role.ORDER)]
    sentence.give(Role.FILLER if sentence.kind == Kind.WHERE else Role.UNREAD, scopes)
    sentence.leave_out([part for part in parts if part.roles and set(part.roles) <= set(scopes)])
    sentence.leave_out([part for part in parts if part.mark == "now"])


def _scopes_of_one_thing(sentence: Sentence) -> None:
    """A plan's scope and text hold for all its things, unlike those of "a dog in the yard or a cat"."""
    names = [name for part in sentence.marked("thing") if (name := part.having(Role.NAME))]
    if len(names) < 2:
        return
    start, end = names[0][0].start, names[-1][0].start
    between = {token: role for token, role in sentence.roles.items() if start < token.start < end}
    sentence.give(Role.UNREAD, [token for token, role in between.items() if role in SCOPES])
    sentence.give(Role.UNREAD, sentence.having(Role.QUOTED))
    if not sentence.has("shared-anchor"):
        sentence.give(
            Role.UNREAD, [token for token in sentence.having(Role.ANCHOR) if "@place" in token.keys]
        )


def _scopes_as_alternatives(sentence: Sentence) -> None:
    """In "Is the mug on the table or in the kitchen?", the kitchen is no limit."""
    for one, other in pairwise(sentence.roles):
        if one.word == "or" and sentence.roles[one] not in SCOPES and sentence.roles[other] in SCOPES:
            sentence.give(Role.UNREAD, [one])
        if other.word == "or" and sentence.roles[other] == Role.DETAIL and sentence.roles[one] in SCOPES:
            sentence.give(Role.UNREAD, [other])


def _spans_of_one_picture(sentence: Sentence) -> None:
    """One picture cannot tell whether a door was "ever" open, or has been open "since noon"."""
    if sentence.kind in (Kind.LOOK, Kind.READ):
        for part in sentence.marked("ever"):
            sentence.give(Role.UNREAD, part.roles)
        for part in sentence.marked("time"):
            sentence.give(Role.UNREAD, [token for token in part.roles if "@lasting" in token.keys])


def _negations_after_the_thing(sentence: Sentence) -> None:
    """A reply to "Was there no dog?" says what was seen. That does not answer "a dog not in the yard"."""
    if names := sentence.having(Role.NAME):
        negations = [token for part in sentence.marked("not") for token in part.having(Role.NEGATION)]
        sentence.give(Role.UNREAD, [token for token in negations if token.start > names[0].start])


def _motions_in_a_name(sentence: Sentence) -> None:
    """No frame shows "a man leaving", though one shows "a flashing light" or "smoke coming out"."""
    for part in sentence.marked("thing"):
        for token, following in pairwise([*part.having(Role.NAME), None]):
            if token and "@motion" in token.keys and (following is None or "@determiner" in following.keys):
                sentence.give(Role.UNREAD, [token])


def _ordinals_in_space(sentence: Sentence) -> None:
    """In "Go to the first door", as against "the first door you saw", the order is not one of time."""
    if sentence.kind == Kind.WHEN or sentence.has("past") or sentence.has("implies"):
        return
    for before, token in pairwise(sentence.roles):
        opens_a_name = "@determiner" in before.keys and sentence.roles[before] in (Role.NAME, Role.ANCHOR)
        if opens_a_name and token.word in ("first", "last"):
            sentence.give(Role.UNREAD, [token])


def _personal_names(sentence: Sentence) -> None:
    """The memory recognises nobody, so that it found no "Dr Patel" would say nothing."""
    if sentence.text.istitle():  # then a capital tells nothing
        return
    for part in sentence.marked("thing"):
        name = part.having(Role.NAME)
        if all("@capitalised" in token.keys for token in name):
            sentence.give(Role.UNREAD, name)


def _one_too_many(sentence: Sentence) -> None:
    """A plan has room for "and" or for "or", and for one order, point, quotation and place without a name."""
    if sentence.has("every") and sentence.has("either"):
        sentence.give(Role.UNREAD, sentence.having(Role.QUANTIFIER))
    if sum(map(sentence.has, ("latest", "earliest", "nearest"))) > 1:
        sentence.give(Role.UNREAD, sentence.having(Role.ORDER))
    if len(sentence.marked("x")) > 1:
        sentence.give(Role.UNREAD, sentence.having(Role.PLACE))
    for mark, role in (("quoted", Role.QUOTED), ("unknown-place", Role.PLACE)):
        for part in sentence.marked(mark)[1:]:
            sentence.give(Role.UNREAD, part.having(role))
