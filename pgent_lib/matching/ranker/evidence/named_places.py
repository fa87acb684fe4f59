"""Evidence from the places that a post states: the names in its text and profile, and its district tag."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.geometry import HIT_M
from pgent_lib.core.kernels import ranges
from pgent_lib.matching.ranker.evidence.base import Evidence, Points, QueryBatch, RankerInputs
from pgent_lib.matching.ranker.geotag_density import shares_near
from pgent_lib.text.tokens import Tokens

LEAST_CHANCE = 0.01
_NAMING_CHANCE, _NAMING_COVERAGE = 0.1, 0.6  # a fainter name, or a smaller part of one, does not label the answer

_SIDE = 5  # points along each edge
_EAST, _NORTH = (np.indices((_SIDE, _SIDE)).reshape(2, -1) + 0.5) / _SIDE
_SLACK_M = 50  # a box is rounded, and a gazetteer's point is not the door
_USUAL_REACH_M = 1500  # of a district whose tag gives only its middle
_OUTWARDS = np.array([-1, -1, 1, 1])
_HIT_SIDE_M = 886  # of a square as large as a circle of 500 m
_TAG_PULL = 0.2


class PlaceNames(Evidence):
    """The gazetteer's places that the text names, likeliest first. A point's source is the gazetteer's site."""

    name = "names"
    max_points = 8
    point_features = "chance", "chance_squared", "of_venue", "of_area", "is_first", "fitting"
    context = "likeliest", "rivals"
    explanation_columns: ClassVar = {"names": pl.List(pl.String), "name_chance": pl.Float64()}
    sentence = "{names} in the gazetteer ({name_chance:.0%} by the name alone)"

    def prepare(self, posts: pl.DataFrame, tokens: Tokens) -> Points:
        if posts["tag_name"].count():
            locations = _likely_locations(self.inputs, text_with_tag(posts))
        else:
            locations = _likely_locations(self.inputs, posts["text"], tokens)
        row, chance = locations["row"], locations["chance"]
        firsts = np.diff(row, prepend=-1) > 0
        likeliest = np.bincount(row, chance * firsts, len(posts))
        columns = locations | {
            # Several words of one name, or of one corner, are not independent.
            "pull": np.where(firsts, chance, chance / 2),
            "chance_squared": chance**2,
            "of_venue": chance * locations["is_venue"],
            "of_area": chance * locations["is_area"],
            "is_first": firsts,
            "fitting": chance * (locations["cover"] >= _NAMING_COVERAGE),
        }
        context = {"likeliest": np.sqrt(likeliest), "rivals": np.sqrt(np.bincount(row, chance * ~firsts, len(posts)))}
        return self.points_from(columns, len(posts), context)

    def best_places(self, prepared: Points) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(prepared.spans[:, 1] > prepared.spans[:, 0])
        return rows, prepared.points.take(prepared.spans[rows, 0])

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        if not len(points):
            return {"names": []}
        return {"names": _names_of(self.inputs, points), "name_chance": points["chance"].max()}


def text_with_tag(posts: pl.DataFrame) -> pl.Series:
    """The text, followed by the name of a place tag that came without a position."""
    is_bare = pl.col("tag_kind").fill_null("venue").is_in(["venue", "district"]) & pl.col("tag_west").is_null()
    joined = pl.concat_str("text", pl.when(is_bare).then("tag_name"), separator=" @ ", ignore_nulls=True)
    return posts.select(joined).to_series()


def _likely_locations(inputs: RankerInputs, texts: pl.Series, tokens: Tokens | None = None) -> dict[str, np.ndarray]:
    """Return the locations that the texts may name, by `row` and then likeliest first. `source` is the site."""
    if not inputs.name_matcher or inputs.scorer is None:
        fields = "row", "x", "y", "source", "chance", "is_venue", "is_area", "cover"
        return dict.fromkeys(fields, np.zeros(0, np.int32))
    candidates, features = inputs.name_matcher.match(texts, tokens)
    chance = inputs.scorer.probabilities(features)
    kept = np.flatnonzero(chance >= LEAST_CHANCE)
    kept = kept[np.lexsort((-chance[kept], candidates["row"][kept]))]
    columns = {name: candidates[name] for name in ("row", "x", "y")} | {
        "source": candidates["site"],
        "chance": chance,
        "cover": features["cover"],
        "is_venue": features["is_venue"],
        "is_area": features["is_neighbourhood"] | features["is_town"],
    }
    return {name: column[kept] for name, column in columns.items()}


def _names_of(inputs: RankerInputs, points: np.ndarray) -> list[str]:
    """Return the three likeliest names of some points whose sources are sites."""
    sites = points["source"][np.argsort(-points["pull"], kind="stable")].astype(int)
    return inputs.name_matcher.sites.names_of(sites).unique(maintain_order=True).head(3).to_list()


def named_sites(found: Points, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each post, the likeliest site that it names within 500 m of its answer, or -1."""
    sites, (begin, end) = np.full(len(x), -1), found.spans.T
    if (end > begin).any():
        post, at = (array[::-1] for array in ranges(begin, end))  # of several, the last one set stays
        points = found.points.take(at)
        is_near = np.hypot(points["x"] - x[post], points["y"] - y[post]) <= HIT_M
        names = is_near & (points["fitting"] >= _NAMING_CHANCE)
        sites[post[names]] = points["source"][names]
    return sites


class Profile(Evidence):
    """The places that the author's profile names. They are pooled with those of the author's other posts."""

    name = "profile"
    max_points = 2
    pool = "haunts"  # the stored name of `AuthorPlaces`
    explanation_columns: ClassVar = {"profile_names": pl.List(pl.String)}
    sentence = "the author's profile names {profile_names}"

    def prepare(self, posts: pl.DataFrame, tokens: Tokens) -> Points:
        if not posts["profile_location"].count():
            return self.no_points(len(posts))
        profiles = posts["profile_location"].fill_null("")
        distinct = profiles.unique().sort()
        locations = _likely_locations(self.inputs, "@ " + distinct)
        points, spans, context = self.points_from(locations | {"pull": 0.3 * locations["chance"]}, len(distinct))
        which = distinct.search_sorted(profiles).to_numpy()
        return Points(points, spans[which], context[which])

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"profile_names": _names_of(self.inputs, points) if len(points) else []}


class Boxes(NamedTuple):
    tagged: np.ndarray
    edges: np.ndarray  # by post: west, south, east and north, in metres. Boundless without a tag.


class DistrictTag(Evidence):
    """The box of the post's district tag, as a lattice of points that pull harder where geotags and places are."""

    name = "tag"
    max_points = _SIDE**2
    point_features = ("ground",)
    context = "any", "snug"
    explanation_columns: ClassVar = {"tag_name": pl.String(), "tag_covered": pl.Float64()}
    sentence = "500 m around here hold {tag_covered:.0%} of {tag_name}"

    def prepare(self, posts: pl.DataFrame, tokens: Tokens) -> Boxes | None:
        tagged = (posts["tag_kind"].eq_missing("district") & posts["tag_west"].is_not_null()).to_numpy()
        if not tagged.any():
            return None
        west, south, east, north = posts[TAG_BOX].cast(pl.Float64).to_numpy().T
        x, y = self.inputs.plane.to_metres(np.array([south, south, north, north]), np.array([west, east, west, east]))
        edges = np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
        is_point = (edges[:, 2:] - edges[:, :2]).max(axis=1, keepdims=True) < 2 * _SLACK_M
        edges += is_point * _USUAL_REACH_M * _OUTWARDS
        edges = np.where(tagged[:, None], edges, 1e9 * _OUTWARDS) + _SLACK_M * _OUTWARDS
        return Boxes(tagged, edges.astype(np.float32))

    def bounds(self, batch: QueryBatch, prepared: Boxes | None) -> np.ndarray | None:
        return prepared and prepared.edges[batch.rows]

    def best_places(self, prepared: Boxes | None) -> tuple[np.ndarray, Any] | None:
        if prepared is None:
            return None
        west, south, east, north = edges = prepared.edges[prepared.tagged].T
        middles = {"x": (west + east) / 2, "y": (south + north) / 2, "pull": _share_within_hit(edges)}
        return np.flatnonzero(prepared.tagged), middles

    def find_points(self, batch: QueryBatch, prepared: Boxes | None) -> Points:
        if prepared is None:
            return self.no_points(len(batch.rows))
        tagged, edges = prepared.tagged[batch.rows], prepared.edges[batch.rows].T
        west, south, east, north = edges[:, tagged, None]
        x, y = west + (east - west) * _EAST, south + (north - south) * _NORTH
        prior = shares_near(batch.geotag_index.density, x, y) + 1e-4
        if self.inputs.name_matcher:
            prior += 0.01 * self.inputs.name_matcher.density.prior(x, y)
        columns = {
            "row": np.flatnonzero(tagged).repeat(_SIDE**2),
            "x": x.ravel(),
            "y": y.ravel(),
            "pull": _TAG_PULL * (prior / prior.sum(axis=1, keepdims=True)).ravel(),
            "source": 0,
            "ground": 1 / _SIDE**2,
        }
        context = {"any": tagged, "snug": tagged * np.sqrt(_share_within_hit(edges))}
        return self.points_from(columns, len(tagged), context)

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        if not len(points):
            return {}
        return {"tag_name": post["tag_name"][0] or "its district tag", "tag_covered": points["ground"].sum()}


def _share_within_hit(edges: np.ndarray) -> np.ndarray:
    """About the share of a box that lies within 500 m of its middle."""
    west, south, east, north = edges
    return (_HIT_SIDE_M / (east - west)).clip(max=1) * (_HIT_SIDE_M / (north - south)).clip(max=1)
