"""Evidence that does not depend on the post's words or author: where geotags and the gazetteer's places are dense."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.kernels import fast_helper, fast_kernel
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, first_of_week
from pgent_lib.geoparsing.city.place_density import LAYERS, PEAKS
from pgent_lib.matching.ranker import geotag_density as gd
from pgent_lib.matching.ranker.evidence.base import SURROUNDINGS, Evidence, Points, QueryBatch, RankerInputs, set_point

_BUSIEST, _SEEDS, _EVENTS = 4, 3, 3
_SAMPLE = 128  # the busiest points are sought from this many of the latest geotags, and as many spread over the rest

_PEAK_PULL = 0.01  # of the highest peak: less than that of any busy point that geotags have shown


class GeotagShare(Evidence):
    """The share of the city's geotags within 500 m of a candidate. It proposes no place of its own."""

    name = "crowd"
    candidate_features = "ever", "same_hour", "lately", "same_manner"
    context = "clock_sine", "clock_cosine", "weekend", "log_geotags"
    explanation_columns: ClassVar = {"crowd_share": pl.Float64()}
    sentence = "{crowd_share:.1%} of the city's geotagging is here"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        found, (day, of_day) = self.no_points(len(batch.rows)), divmod(batch.slot, SLOTS_PER_DAY)
        angle = 2 * np.pi * of_day / SLOTS_PER_DAY
        geotags = gd.total_weight(batch.geotag_index.density)
        found.context[:] = np.sin(angle), np.cos(angle), day % 7 > 4, np.log1p(geotags)
        return found

    def measure(self, batch: QueryBatch, prepared: None, places: np.ndarray) -> np.ndarray:
        shares = np.empty((len(self.candidate_features), *places.shape[1:]), np.float32)
        _measure_shares(batch, places, shares)
        return shares

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"crowd_share": features["ever"]}


@fast_kernel
def _measure_shares(batch: QueryBatch, places: np.ndarray, shares: np.ndarray) -> None:
    density, posts, summaries = batch.geotag_index.density, batch.queries.posts, batch.queries.summaries
    xs, ys = places[0], places[1]
    for i, position in enumerate(batch.positions):
        post = posts[position]
        post_type = gd.post_type_layer(post["linked"], summaries[position]["strength"])
        for candidate in range(len(xs)):
            for measure, layer in enumerate((gd.EVER, post["slot"] % SLOTS_PER_DAY, gd.LATELY, post_type)):
                shares[measure, candidate, i] = gd.share_near(density, xs[candidate, i], ys[candidate, i], layer)


class PopularPlaces(Evidence):
    """The candidates of every post of a slot: the busiest points, the top seeds and the largest events."""

    name = "landmarks"
    max_points = _BUSIEST + _SEEDS + _EVENTS
    pool = SURROUNDINGS
    point_features = ("authors",)  # nothing for a busy point, a little for a seed, and towards 1 for a large event

    def __init__(self, inputs: RankerInputs) -> None:
        super().__init__(inputs)
        seeds = inputs.events.seeds.sort("week", "density", "seed_id", descending=[False, True, False])
        clusters = inputs.events.clusters.sort("slot", "authors", "cluster_id", descending=[False, True, False])
        authors = pl.col("authors")
        self._seeds = self._by_slot(seeds.select(slot_number("week"), "lat", "lon", authors=pl.lit(0.1)))
        self._events = self._by_slot(clusters.select(slot_number(), "lat", "lon", authors / (authors + 5)))

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        found = self.no_points(len(batch.rows), room=self.max_points)
        if batch.geotag_index.progress[0]:
            seeds = self._seeds.get(first_of_week(batch.slot), found.points[:0])[:_SEEDS]
            events = self._events.get(batch.slot, found.points[:0])[:_EVENTS]
            sample = np.empty((3, 2 * _SAMPLE))
            found.spans[:, 1] = _popular_points(batch, (seeds, events), sample, found.points)
        return found

    def _by_slot(self, sites: pl.DataFrame) -> dict[int, np.ndarray]:
        points = self.no_points(0, room=len(sites)).points
        points["x"], points["y"] = self.inputs.plane.to_metres(sites["lat"], sites["lon"])
        points["authors"] = sites["authors"].to_numpy()
        numbers, firsts = np.unique(sites["slot_number"].to_numpy(), return_index=True)
        return dict(zip(numbers.tolist(), np.split(points, firsts)[1:], strict=True))


@fast_kernel
def _popular_points(batch: QueryBatch, sites: tuple[np.ndarray, ...], sample: np.ndarray, points: np.ndarray) -> int:
    index, slot = batch.geotag_index, batch.slot
    density, geotags = index.density, index.geotags[: index.progress[0]]
    xs, ys, heights, size = sample[0], sample[1], sample[2], 0
    for first, step in ((max(len(geotags) - _SAMPLE, 0), 1), (0, len(geotags) // _SAMPLE + 1)):
        for at in range(first, len(geotags), step):
            xs[size], ys[size] = geotags[at]["x"], geotags[at]["y"]
            heights[size] = gd.popularity(density, xs[size], ys[size], slot)
            size += 1
    count = _find_busiest(density, xs[:size], ys, heights, slot, points)
    for group in sites:
        for site in group:
            points[count] = site
            count += 1
    for point in points[:count]:
        height = gd.popularity(density, point["x"], point["y"], slot)
        set_point(point, point["x"], point["y"], 0.3 * height * (1 - point["authors"] / 2), 0)
    return count


@fast_helper
def _find_busiest(
    density: gd.GeotagDensity, xs: np.ndarray, ys: np.ndarray, heights: np.ndarray, slot: int, points: np.ndarray
) -> int:
    for count in range(_BUSIEST):
        best, point = 0, points[count]
        for i in range(len(xs)):
            best = i if heights[i] > heights[best] else best
        if not heights[best]:
            return count
        (point["x"], point["y"]), point["authors"] = gd.climb_to_peak(density, xs[best], ys[best], slot), 0
        for i in range(len(xs)):
            if gd.nearness(xs[i] - xs[best], ys[i] - ys[best]) or gd.nearness(xs[i] - point["x"], ys[i] - point["y"]):
                heights[i] = 0
    return _BUSIEST


class PlaceDensity(Evidence):
    """Where the gazetteer's places are densest: the best guess when neither the post nor any geotag says more."""

    name = "density"
    max_points = PEAKS
    pool = SURROUNDINGS
    candidate_features = LAYERS
    context = ("has_gazetteer",)
    explanation_columns: ClassVar = {"venue_density": pl.Float64()}
    sentence = "venues here are {venue_density:.0%} as dense as at the gazetteer's densest"

    def __init__(self, inputs: RankerInputs) -> None:
        super().__init__(inputs)
        x, y, height = inputs.name_matcher.density.peaks if inputs.name_matcher else np.zeros((3, 0))
        columns = {"row": np.zeros(len(x)), "x": x, "y": y, "pull": _PEAK_PULL * height, "source": 0}
        self._peaks = self.points_from(columns, 1, {"has_gazetteer": bool(inputs.name_matcher)})

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        points, spans, context = self._peaks
        return Points(points, spans.repeat(len(batch.rows), axis=0), context.repeat(len(batch.rows)))

    def measure(self, batch: QueryBatch, prepared: None, places: np.ndarray) -> np.ndarray:
        name_matcher = self.inputs.name_matcher
        return name_matcher.density.at(*places) if name_matcher else np.zeros((len(LAYERS), 1, 1))

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"venue_density": features["venues"]}
