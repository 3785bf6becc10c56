"""What a request has to work with."""

from dataclasses import dataclass
from functools import cached_property

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.answerers.descriptions import Descriptions
from shallowstream_ros.errors import ModelError
from shallowstream_ros.ingest.gaps import Gaps
from shallowstream_ros.retrieval.frames import Frames, FramesInUse
from shallowstream_ros.retrieval.gathering import Gatherer
from shallowstream_ros.retrieval.retriever import Retriever
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.text_index import TextIndex
from shallowstream_ros.things.finder import Finder
from shallowstream_ros.things.inventory import Inventory
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.lookup import Lookup
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.positions import Positions
from shallowstream_ros.things.qualifiers import Qualifiers
from shallowstream_ros.things.recognising import Recogniser
from shallowstream_ros.things.revisits import Revisits
from shallowstream_ros.things.rounds import RoundFinder
from shallowstream_ros.things.scenes import Scenes
from shallowstream_ros.things.second_look import SecondLook
from shallowstream_ros.things.signs import Signs


@dataclass(frozen=True)
class Toolkit:
    """Each request gets its own, and all that it shares with other requests is the memory and the models."""

    store: Store
    frames: Frames
    scoring: Scoring
    second_look: SecondLook
    judge: Judge
    places: Places
    answerer: Answerer
    descriptions: Descriptions
    gaps: Gaps
    recogniser: Recogniser | None
    """None where no things are kept."""
    text_index: TextIndex
    rounds: RoundFinder
    in_use: FramesInUse

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.store, self.text_index, self.judge)

    @cached_property
    def inventory(self) -> Inventory:
        if self.recogniser is None:
            raise ModelError(
                "this memory keeps no things: that needs a glance model that has been calibrated"
            )
        return Inventory(self.store, self.recogniser.names, self.judge, self.places)

    @cached_property
    def retriever(self) -> Retriever:
        return Retriever(self.store, self.scoring)

    @cached_property
    def gatherer(self) -> Gatherer:
        return Gatherer(self.store, self.scoring, self.retriever)

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.store, self.scoring, self.second_look, self.places, self.in_use)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.store, self.scoring, self.retriever, self.second_look, self.positions, self.in_use)

    @cached_property
    def qualifiers(self) -> Qualifiers:
        return Qualifiers(self.second_look, self.answerer, self.judge)

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.finder, self.second_look, self.qualifiers, self.judge, self.recogniser, self.signs)

    @cached_property
    def revisits(self) -> Revisits:
        return Revisits(self.store, self.scoring, self.second_look, self.positions, self.places, self.in_use)

    @cached_property
    def scenes(self) -> Scenes:
        return Scenes(self.store, self.scoring, self.places)
