"""The base class of the kinds of evidence, and the types that they receive and return.

Evidence is a set of weighted *points*, in metres on the city's plane. A point's `pull` is a rough probability, never
negative, and candidates are placed where the pull of all points is highest. Its `source` is any number that helps to
explain it. Weights files store the names of kinds and features, so those must not change.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.kernels import fast_helper, record
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.geoparsing.city.name_matcher import NameMatcher, name_matcher_for
from pgent_lib.learning.network import Scorer
from pgent_lib.matching.ranker.geotag_index import GeotagIndex, Queries
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import Tokens

POINT_FIELDS = "x", "y", "pull", "source"  # the first fields of every point
SURROUNDINGS = "surroundings"  # the pool of the weak kinds


@dataclass(frozen=True)
class RankerInputs:
    """What the ranker knows besides the posts. A post may use only the geotags up to the end of its slot."""

    geotags: pl.DataFrame
    events: SlotEvents
    places: pl.DataFrame | None  # the gazetteer
    settings: Settings
    scorer: Scorer | None = None  # the candidate generator sets it from the weights

    @cached_property
    def name_matcher(self) -> NameMatcher:
        return name_matcher_for(self.places, self.settings.city.area)

    @property
    def plane(self) -> Plane:
        return Plane.around(self.settings.city.area)


class QueryBatch(NamedTuple):
    """Some posts of one slot, with the geotag index as of that slot's end."""

    slot: int
    geotag_index: GeotagIndex
    queries: Queries
    positions: np.ndarray  # of the posts in `queries`
    rows: np.ndarray  # of the posts in the frame that `prepare` was given


class Points(NamedTuple):
    """The points of post i are `points[spans[i, 0] : spans[i, 1]]`. Points and context are records."""

    points: np.ndarray
    spans: np.ndarray
    context: np.ndarray


class Evidence:
    """A kind of evidence. It makes its points from frames in `prepare`, or from the geotag index in `find_points`.

    `find_points` and `measure` run in threads, so they must not change `self`.
    """

    name: ClassVar[str]
    max_points: ClassVar[int] = 0  # for one post
    pool: ClassVar[str | None] = None  # the network sees only the summed pull of the kinds in one pool
    # The network's inputs. Any may be negative.
    point_features: ClassVar[tuple[str, ...]] = ()  # each is summed within 500 m of a candidate
    candidate_features: ClassVar[tuple[str, ...]] = ()  # computed by `measure`
    context: ClassVar[tuple[str, ...]] = ()  # of a post
    # The columns of an explanation, and the sentence that is printed if the first is not empty.
    explanation_columns: ClassVar[dict[str, pl.DataType]] = {}
    sentence: ClassVar[str] = ""

    def __init__(self, inputs: RankerInputs) -> None:
        self.inputs = inputs

    def prepare(self, posts: pl.DataFrame, tokens: Tokens) -> Any:
        """Process many slots' posts at once, with their plain tokens. The other methods get the result."""

    def find_points(self, batch: QueryBatch, prepared: Any) -> Points:
        """Return the batch's points. By default they are its part of the points that `prepare` returned."""
        return Points(prepared.points, prepared.spans.take(batch.rows, axis=0), prepared.context.take(batch.rows))

    def bounds(self, batch: QueryBatch, prepared: Any) -> np.ndarray | None:
        """Return, by post, the west, south, east and north edges beyond which there is no candidate."""
        return None

    def best_places(self, prepared: Any) -> tuple[np.ndarray, Any] | None:
        """Return some rows, each with the `x`, `y` and `pull` of a place that is evidence for its author's posts."""
        return None

    def measure(self, batch: QueryBatch, prepared: Any, places: np.ndarray) -> np.ndarray:
        """Compute the `candidate_features` by candidate and post, given x and y by candidate and post."""
        raise NotImplementedError

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        """Return the `explanation_columns` of one candidate, from its features and the points within 500 m."""
        return {}

    def points_from_kernel(self, kernel: Callable, batch: QueryBatch, *scratch: np.ndarray) -> Points:
        """Call `kernel(batch, found, *scratch)`, which must set every field of the points that it uses."""
        found = self.no_points(len(batch.rows), room=len(batch.rows) * self.max_points)
        kernel(batch, found, *scratch)
        return found

    def no_points(self, posts: int, room: int = 0) -> Points:
        """Return empty spans for some posts, with uninitialised room for some points."""
        point, context = self._records
        return Points(np.empty(room, point), np.zeros((posts, 2), int), np.zeros(posts, context))

    def points_from(self, columns: Mapping[str, Any], posts: int, context: Mapping[str, Any] | None = None) -> Points:
        """Build points from columns of their fields and their post's sorted `row`. A post's first ones count."""
        points, post_records = np.empty(len(columns["row"]), self._records[0]), np.empty(posts, self._records[1])
        for records, values in ((points, columns), (post_records, context or {})):
            for field in records.dtype.names or ():
                records[field] = values[field]
        bounds = np.searchsorted(columns["row"], np.arange(posts + 1))
        ends = bounds[1:].clip(max=bounds[:-1] + self.max_points)
        return Points(points, np.column_stack([bounds[:-1], ends]), post_records)

    @cached_property
    def _records(self) -> tuple[np.dtype, np.dtype]:
        return record(f4=" ".join(POINT_FIELDS + self.point_features)), record(f4=" ".join(self.context))


@fast_helper
def set_point(point: np.void, x: float, y: float, pull: float, source: float) -> None:
    point["x"], point["y"], point["pull"], point["source"] = x, y, pull, source
