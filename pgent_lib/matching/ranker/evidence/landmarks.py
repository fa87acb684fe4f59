"""The places that are candidates for every post of a slot: the busiest points, the top seeds and the largest events."""

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import first_of_week
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.evidence.kind import SURROUNDINGS, Asked, Ballot, Evidence, Known, cast
from pgent_lib.matching.ranker.kernels import kernel, nearness, part

_BUSIEST, _SEEDS, _EVENTS = 4, 3, 3
_SAMPLE = 128  # the busiest points are sought from this many of the latest geotags, and as many spread over the rest


class Landmarks(Evidence):
    name = "landmarks"
    most_voters = _BUSIEST + _SEEDS + _EVENTS
    pool = SURROUNDINGS
    weights = ("authors",)  # nothing for a busy point, a little for a seed, and towards 1 for a large event

    def __init__(self, known: Known) -> None:
        super().__init__(known)
        seeds = known.events.seeds.sort("week", "density", "seed_id", descending=[False, True, False])
        clusters = known.events.clusters.sort("slot", "authors", "cluster_id", descending=[False, True, False])
        authors = pl.col("authors")
        self._seeds = self._by_slot(seeds.select(slot_number("week"), "lat", "lon", authors=pl.lit(0.1)))
        self._events = self._by_slot(clusters.select(slot_number(), "lat", "lon", authors / (authors + 5)))

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot, archive = self.blank_ballot(len(asked.rows)), asked.archive
        if len(geotags := archive.geotags[: archive.progress[0]]):
            seeds = self._seeds.get(first_of_week(asked.slot), ballot.voters[:0])[:_SEEDS]
            events = self._events.get(asked.slot, ballot.voters[:0])[:_EVENTS]
            sample = np.empty((3, 2 * _SAMPLE))
            ballot.spans[:, 1] = _vote(archive.crowds, geotags, asked.slot, (seeds, events), sample, ballot.voters)
        return ballot

    def _by_slot(self, sites: pl.DataFrame) -> dict[int, np.ndarray]:
        voters = self.blank_ballot(len(sites)).voters[: len(sites)]
        voters["x"], voters["y"] = self.known.plane.to_metres(sites["lat"], sites["lon"])
        voters["authors"] = sites["authors"].to_numpy()
        numbers, firsts = np.unique(sites["slot_number"].to_numpy(), return_index=True)
        return dict(zip(numbers.tolist(), np.split(voters, firsts)[1:], strict=True))


@kernel
def _vote(
    crowds: cr.Crowds,
    geotags: np.ndarray,
    slot: int,
    sites: tuple[np.ndarray, np.ndarray],
    sample: np.ndarray,
    voters: np.ndarray,
) -> int:
    xs, ys, heights, size = sample[0], sample[1], sample[2], 0
    for first, step in ((max(len(geotags) - _SAMPLE, 0), 1), (0, len(geotags) // _SAMPLE + 1)):
        for at in range(first, len(geotags), step):
            xs[size], ys[size] = geotags[at]["x"], geotags[at]["y"]
            heights[size] = cr.busyness(crowds, xs[size], ys[size], slot)
            size += 1
    count = _find_busiest(crowds, xs[:size], ys, heights, slot, voters)
    for group in sites:
        for site in group:
            voters[count] = site
            count += 1
    for voter in voters[:count]:
        busyness = cr.busyness(crowds, voter["x"], voter["y"], slot)
        cast(voter, voter["x"], voter["y"], 0.3 * busyness * (1 - voter["authors"] / 2), 0)
    return count


@part
def _find_busiest(
    crowds: cr.Crowds, xs: np.ndarray, ys: np.ndarray, heights: np.ndarray, slot: int, voters: np.ndarray
) -> int:
    for count in range(_BUSIEST):
        best, voter = 0, voters[count]
        for i in range(len(xs)):
            best = i if heights[i] > heights[best] else best
        if not heights[best]:
            return count
        (voter["x"], voter["y"]), voter["authors"] = cr.climb(crowds, xs[best], ys[best], slot), 0
        for i in range(len(xs)):
            if nearness(xs[i] - xs[best], ys[i] - ys[best]) or nearness(xs[i] - voter["x"], ys[i] - voter["y"]):
                heights[i] = 0
    return _BUSIEST
