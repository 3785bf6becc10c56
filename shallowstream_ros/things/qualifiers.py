"""Checks what is said of a thing besides its name: where it stands.

The glance matches a phrase by its words, whatever their relation, so "a backpack on the table" matches one
on the sofa. Each qualifier therefore needs evidence of its own.
"""

from dataclasses import dataclass

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.language.naming import plain_name
from shallowstream_ros.language.plan import Mention, Plan, Relation
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.second_look import HOPELESS, SecondLook
from shallowstream_ros.types import Evidence

_LOOSE = (Relation.NEAR, Relation.IN, Relation.ON, Relation.OTHER)  # which two things in one view mostly have


@dataclass(frozen=True)
class Wanted:
    """A thing, with all that a question says of it."""

    name: str
    setting: str = ""
    """The words that place it: "next to the laptop", "in the boiler room"."""
    landmarks: tuple[str, ...] = ()
    """The other things in those words: "a laptop", "a boiler room"."""
    quoted: str = ""
    relation: Relation = Relation.OTHER

    @classmethod
    def of(cls, thing: Mention, plan: Plan) -> "Wanted":
        setting = [thing.anchor] if thing.anchor else []
        landmarks = list(thing.landmarks)
        relation = thing.relation
        if plan.unknown_place:
            relation = Relation.OTHER if thing.anchor else Relation.IN
            setting.append(f"in {plan.unknown_place}")
            landmarks.append(plain_name(plan.unknown_place))
        return cls(thing.name, " ".join(setting), tuple(landmarks), plan.quoted, relation)

    @property
    def qualifiers(self) -> str:
        return f"{self.setting} saying {self.quoted}".strip() if self.quoted else self.setting

    @property
    def phrase(self) -> str:
        return f"{self.name} {self.qualifiers}".strip()


@dataclass(frozen=True)
class Qualifiers:
    second_look: SecondLook
    answerer: Answerer
    judge: Judge

    def weakest(self, names: tuple[str, ...], frame: Evidence) -> Steps[float]:
        """Return the logit of whichever of some things a frame shows least surely."""
        logits = []
        for name in names:
            target = yield from self.second_look.target(name)
            logits.append((yield from self.second_look.check(target, frame)).logit)
        return min(logits)

    def check(self, wanted: Wanted, frame: Evidence) -> Steps[float]:
        """Return the logit that a frame which matches the whole phrase bears out the thing's setting."""
        question = f"Is there {plain_name(wanted.name)} {wanted.setting}?"
        if not self.answerer.reads(question):
            return HOPELESS
        signals = {
            "parts": (yield from self.weakest((wanted.name, *wanted.landmarks), frame)),
            "answerer": (yield from self.answerer.affirms([frame], question)),
            # The answerer affirms any relation of two things that it sees together.
            "strict": float(wanted.relation not in _LOOSE),
        }
        return self.judge.logit("setting_look", signals, frame)
