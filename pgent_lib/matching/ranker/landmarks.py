"""The places that are candidates for every post of a slot: the busiest points, the top seeds and the largest events."""

import numpy as np
import polars as pl

from pgent_lib.geometry import Plane
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.kernels import kernel, nearness
from pgent_lib.matching.ranker.voters import SITE
from pgent_lib.posts import slot_number
from pgent_lib.slots import SLOTS_PER_WEEK

_BUSIEST, _SEEDS, _EVENTS = 4, 3, 3
_SAMPLE = 256  # latest geotags from which the busiest points are sought


class Landmarks:
    def __init__(self, seeds: pl.DataFrame, clusters: pl.DataFrame, plane: Plane) -> None:
        seeds = seeds.sort("week", "density", "seed_id", descending=[False, True, False])
        clusters = clusters.sort("slot", "authors", "cluster_id", descending=[False, True, False])
        authors = pl.col("authors")
        self._seeds = _by_number(seeds.select(slot_number("week"), "lat", "lon", weight=pl.lit(0.1)), plane)
        self._events = _by_number(clusters.select(slot_number(), "lat", "lon", weight=authors / (authors + 5)), plane)

    def of(self, slot: int, crowds: cr.Crowds, geotags: np.ndarray) -> np.ndarray:
        """The sites of a slot, given the crowds and the geotags up to its end."""
        busiest, sample = np.zeros(_BUSIEST, SITE), geotags[-_SAMPLE:]
        count = _find_busiest(crowds, sample, slot, np.empty(len(sample)), busiest)
        seeds = self._seeds.get(slot - slot % SLOTS_PER_WEEK, busiest[:0])
        events = self._events.get(slot, busiest[:0])
        return np.concatenate([busiest[:count], seeds[:_SEEDS], events[:_EVENTS]], dtype=SITE)


def _by_number(places: pl.DataFrame, plane: Plane) -> dict[int, np.ndarray]:
    sites = np.zeros(len(places), SITE)
    sites["x"], sites["y"] = plane.to_metres(places["lat"], places["lon"])
    sites["weight"] = places["weight"]
    numbers, firsts = np.unique(places["slot_number"].to_numpy(), return_index=True)
    return dict(zip(numbers.tolist(), np.split(sites, firsts)[1:], strict=True))


@kernel
def _find_busiest(crowds: cr.Crowds, geotags: np.ndarray, slot: int, heights: np.ndarray, sites: np.ndarray) -> int:
    for i, post in enumerate(geotags):
        heights[i] = cr.busyness(crowds, post["x"], post["y"], slot)
    for count, site in enumerate(sites):
        best, most = -1, 0.0
        for i, height in enumerate(heights):
            if height > most:
                best, most = i, height
        if best < 0:
            return count
        x, y = geotags[best]["x"], geotags[best]["y"]
        site["x"], site["y"] = cr.climb(crowds, np.float64(x), np.float64(y), slot)
        for i, post in enumerate(geotags):
            if nearness(post["x"] - x, post["y"] - y) + nearness(post["x"] - site["x"], post["y"] - site["y"]) > 0:
                heights[i] = 0
    return len(sites)
