"""The places that are candidates for every post of a slot: the busiest points, the top seeds and the largest events."""

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import first_of_week
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.kernels import kernel, nearness
from pgent_lib.matching.ranker.voters import SITE

_BUSIEST, _SEEDS, _EVENTS = 4, 3, 3
_SAMPLE = 128  # the busiest points are sought from this many of the latest geotags, and as many spread over the rest


class Landmarks:
    def __init__(self, seeds: pl.DataFrame, clusters: pl.DataFrame, plane: Plane) -> None:
        seeds = seeds.sort("week", "density", "seed_id", descending=[False, True, False])
        clusters = clusters.sort("slot", "authors", "cluster_id", descending=[False, True, False])
        authors = pl.col("authors")
        self._seeds = _by_number(seeds.select(slot_number("week"), "lat", "lon", weight=pl.lit(0.1)), plane)
        self._events = _by_number(clusters.select(slot_number(), "lat", "lon", weight=authors / (authors + 5)), plane)

    def of(self, slot: int, crowds: cr.Crowds, geotags: np.ndarray) -> np.ndarray:
        """The sites of a slot, given the crowds and the geotags up to its end."""
        x, y = (np.append(geotags[axis][-_SAMPLE:], geotags[axis][:: len(geotags) // _SAMPLE + 1]) for axis in "xy")
        busiest = np.zeros(_BUSIEST, SITE)
        count = _find_busiest(crowds, x, y, slot, np.empty(len(x)), busiest)
        seeds = self._seeds.get(first_of_week(slot), busiest[:0])
        events = self._events.get(slot, busiest[:0])
        sites = np.concatenate([busiest[:count], seeds[:_SEEDS], events[:_EVENTS]], dtype=SITE)
        _set_pulls(crowds, slot, sites)
        return sites


def _by_number(places: pl.DataFrame, plane: Plane) -> dict[int, np.ndarray]:
    sites = np.zeros(len(places), SITE)
    sites["x"], sites["y"] = plane.to_metres(places["lat"], places["lon"])
    sites["weight"] = places["weight"]
    numbers, firsts = np.unique(places["slot_number"].to_numpy(), return_index=True)
    return dict(zip(numbers.tolist(), np.split(sites, firsts)[1:], strict=True))


@kernel
def _set_pulls(crowds: cr.Crowds, slot: int, sites: np.ndarray) -> None:
    for site in sites:
        site["pull"] = 0.3 * cr.busyness(crowds, site["x"], site["y"], slot) * (1 - site["weight"] / 2)


@kernel
def _find_busiest(
    crowds: cr.Crowds, xs: np.ndarray, ys: np.ndarray, slot: int, heights: np.ndarray, sites: np.ndarray
) -> int:
    for i in range(len(xs)):
        heights[i] = cr.busyness(crowds, xs[i], ys[i], slot)
    for count in range(len(sites)):
        best, site = 0, sites[count]
        for i in range(len(xs)):
            best = i if heights[i] > heights[best] else best
        if not heights[best]:
            return count
        site["x"], site["y"] = cr.climb(crowds, np.float64(xs[best]), np.float64(ys[best]), slot)
        for i in range(len(xs)):
            if nearness(xs[i] - xs[best], ys[i] - ys[best]) or nearness(xs[i] - site["x"], ys[i] - site["y"]):
                heights[i] = 0
    return len(sites)
