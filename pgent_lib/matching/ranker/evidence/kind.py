"""What a kind of evidence declares, and what it is given.

Evidence speaks through *voters*: weighted points, in metres on the city's plane. A voter's `pull` is a rough
probability, never negative, and the candidates are where the pull of all voters gathers. Its `source` is any number
that helps to explain it. Its other weights are the kind's own.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.kernels import record
from pgent_lib.events.detection import Events
from pgent_lib.matching.ranker.archive import Archive
from pgent_lib.matching.ranker.clues import Queries
from pgent_lib.matching.ranker.kernels import part
from pgent_lib.matching.ranker.name_scorer import NameScorer
from pgent_lib.places.names.atlas import Atlas, atlas_of
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import Tokens

VOTER = "x", "y", "pull", "source"  # the fields that open every voter
SURROUNDINGS = "surroundings"  # the pool of the weak kinds


@dataclass(frozen=True)
class Known:
    """All that is not the post's own. A post may draw only on the geotags up to the end of its slot."""

    geotags: pl.DataFrame
    events: Events
    places: pl.DataFrame | None  # the gazetteer
    settings: Settings
    scorer: NameScorer | None = None  # a replay takes it from its weights

    @cached_property
    def atlas(self) -> Atlas:
        return atlas_of(self.places, self.settings.city.area)

    @property
    def plane(self) -> Plane:
        return Plane.around(self.settings.city.area)


class Asked(NamedTuple):
    """Some posts of one slot, with the archive as of that slot's end."""

    slot: int
    archive: Archive
    queries: Queries
    positions: np.ndarray  # of the posts in `queries`
    rows: np.ndarray  # of the posts in the frame that `read` was given


class Ballot(NamedTuple):
    """The voters of post i are `voters[spans[i, 0] : spans[i, 1]]`. Voters and context are records."""

    voters: np.ndarray
    spans: np.ndarray
    context: np.ndarray


class Evidence:
    """A kind either casts its ballot in `read`, with frames, or in `vote`, where it can consult the archive.

    `vote` and `measure` run in threads, so they change nothing in `self`.
    """

    name: ClassVar[str]
    most_voters: ClassVar[int] = 0  # for one post
    pool: ClassVar[str | None] = None  # kinds in one pool show the network the sum of their pulls
    # The network's inputs. Any may be negative.
    weights: ClassVar[tuple[str, ...]] = ()  # of a voter; each is summed within 500 m of a candidate
    measures: ClassVar[tuple[str, ...]] = ()  # of a candidate
    context: ClassVar[tuple[str, ...]] = ()  # of a post
    # An explanation's columns, and how to say them when the first one is not empty.
    facts: ClassVar[dict[str, pl.DataType]] = {}
    sentence: ClassVar[str] = ""

    def __init__(self, known: Known) -> None:
        self.known = known

    def read(self, posts: pl.DataFrame, tokens: Tokens) -> Any:
        """Work on many slots' posts at once, with their plain tokens.

        The result is the `reading` of `vote` and `measure`.
        """

    def vote(self, asked: Asked, reading: Any) -> Ballot:
        """Unless overridden, the asked posts' part of the ballot that `read` returned."""
        return Ballot(reading.voters, reading.spans.take(asked.rows, axis=0), reading.context.take(asked.rows))

    def bound(self, asked: Asked, reading: Any) -> np.ndarray | None:
        """By post, the west, south, east and north edges beyond which there is no candidate."""
        return None

    def lend(self, reading: Any) -> tuple[np.ndarray, Any] | None:
        """Some rows, and for each the `x`, `y` and `pull` of a place that may be a haunt of its author's."""
        return None

    def measure(self, asked: Asked, reading: Any, places: np.ndarray) -> np.ndarray:
        """The `measures` by candidate and post, given x and y by candidate and post."""
        raise NotImplementedError

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        """The `facts` of one candidate, from the voters within 500 m of it and its measures."""
        return {}

    def blank_ballot(self, posts: int) -> Ballot:
        """For a kernel that sets every field of the voters that it uses."""
        voter, context = self._records
        return Ballot(np.empty(posts * self.most_voters, voter), np.zeros((posts, 2), int), np.zeros(posts, context))

    def empty_ballot(self, posts: int) -> Ballot:
        voter, context = self._records
        return Ballot(np.empty(0, voter), np.zeros((posts, 2), int), np.zeros(posts, context))

    def ballot_from(self, votes: Mapping[str, Any], posts: int, context: Mapping[str, Any] | None = None) -> Ballot:
        """`votes` has a voter's fields and its post's `row`, in order. A post's first `most_voters` count."""
        voters, about = np.empty(len(votes["row"]), self._records[0]), np.empty(posts, self._records[1])
        for records, columns in ((voters, votes), (about, context or {})):
            for field in records.dtype.names or ():
                records[field] = columns[field]
        bounds = np.searchsorted(votes["row"], np.arange(posts + 1))
        ends = bounds[1:].clip(max=bounds[:-1] + self.most_voters)
        return Ballot(voters, np.column_stack([bounds[:-1], ends]), about)

    @cached_property
    def _records(self) -> tuple[np.dtype, np.dtype]:
        return record(f4=" ".join(VOTER + self.weights)), record(f4=" ".join(self.context))


@part
def cast(voter: np.void, x: float, y: float, pull: float, source: float) -> None:
    voter["x"], voter["y"], voter["pull"], voter["source"] = x, y, pull, source
