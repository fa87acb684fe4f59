"""The box of the post's own district tag. The answer lies inside it."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Evidence
from pgent_lib.text.tokens import Tokens

_SIDE = 5  # voters along each edge
_EAST, _NORTH = (np.indices((_SIDE, _SIDE)).reshape(2, -1) + 0.5) / _SIDE
_SLACK_M = 50  # a box is rounded, and a gazetteer's point is not the door
_USUAL_REACH_M = 1500  # of a district whose tag gives only its middle
_OUTWARDS = np.array([-1, -1, 1, 1])
_HIT_SIDE_M = 886  # of a square as large as a circle of 500 m
_PULL = 0.2


class Boxes(NamedTuple):
    tagged: np.ndarray
    edges: np.ndarray  # by post: west, south, east and north, in metres. Boundless without a tag.


class DistrictTag(Evidence):
    """The voters are a lattice over the box. They pull harder where geotags and the gazetteer's places are."""

    name = "tag"
    most_voters = _SIDE**2
    weights = ("ground",)
    context = "any", "snug"
    facts: ClassVar = {"tag_name": pl.String(), "tag_covered": pl.Float64()}
    sentence = "500 m around here hold {tag_covered:.0%} of {tag_name}"

    def read(self, posts: pl.DataFrame, tokens: Tokens) -> Boxes | None:
        tagged = (posts["tag_kind"].eq_missing("district") & posts["tag_west"].is_not_null()).to_numpy()
        if not tagged.any():
            return None
        west, south, east, north = posts[TAG_BOX].cast(pl.Float64).to_numpy().T
        x, y = self.known.plane.to_metres(np.array([south, south, north, north]), np.array([west, east, west, east]))
        edges = np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
        is_point = (edges[:, 2:] - edges[:, :2]).max(axis=1, keepdims=True) < 2 * _SLACK_M
        edges += is_point * _USUAL_REACH_M * _OUTWARDS
        edges = np.where(tagged[:, None], edges, 1e9 * _OUTWARDS) + _SLACK_M * _OUTWARDS
        return Boxes(tagged, edges.astype(np.float32))

    def bound(self, asked: Asked, reading: Boxes | None) -> np.ndarray | None:
        return reading and reading.edges[asked.rows]

    def lend(self, reading: Boxes | None) -> tuple[np.ndarray, Any] | None:
        if reading is None:
            return None
        west, south, east, north = edges = reading.edges[reading.tagged].T
        middles = {"x": (west + east) / 2, "y": (south + north) / 2, "pull": _snugness(edges)}
        return np.flatnonzero(reading.tagged), middles

    def vote(self, asked: Asked, reading: Boxes | None) -> Ballot:
        if reading is None:
            return self.empty_ballot(len(asked.rows))
        tagged, edges = reading.tagged[asked.rows], reading.edges[asked.rows].T
        west, south, east, north = edges[:, tagged, None]
        x, y = west + (east - west) * _EAST, south + (north - south) * _NORTH
        appeal = cr.shares(asked.archive.crowds, x, y) + 1e-4
        if self.known.atlas:
            appeal += 0.01 * self.known.atlas.density.appeal(x, y)
        votes = {
            "row": np.flatnonzero(tagged).repeat(_SIDE**2),
            "x": x.ravel(),
            "y": y.ravel(),
            "pull": _PULL * (appeal / appeal.sum(axis=1, keepdims=True)).ravel(),
            "source": 0,
            "ground": 1 / _SIDE**2,
        }
        return self.ballot_from(votes, len(tagged), {"any": tagged, "snug": tagged * np.sqrt(_snugness(edges))})

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        if not len(voters):
            return {}
        return {"tag_name": post["tag_name"][0] or "its district tag", "tag_covered": voters["ground"].sum()}


def _snugness(edges: np.ndarray) -> np.ndarray:
    """About the share of a box that lies within 500 m of its middle."""
    west, south, east, north = edges
    return (_HIT_SIDE_M / (east - west)).clip(max=1) * (_HIT_SIDE_M / (north - south)).clip(max=1)
