"""Choose each slot's menu from geotags alone: the few crowded points of a 0.001 degree grid that a draw may name."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.catalog.ledger import MENUS
from pgent_lib.core.geometry import HIT_M, METRES_PER_DEGREE, Plane, distance_m
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, number_of, week_of
from pgent_lib.filters.geotag_filter import split_by_validity
from pgent_lib.settings import PrivacySettings, Settings

SCHEMA = MENUS.schema(without=("edition",))
HALF_LIFE_SLOTS = 14 * SLOTS_PER_DAY
EVENT_WEIGHT = 0.5  # of the slot's events, against 1 for all history
EVENT_DOUBT = 20  # authors added to a slot's total, so that a handful do not look like a crowd
SPACING_M = 1.5 * HIT_M
_UNIT = 2**16  # whole numbers add up the same in any order

PER_DEGREE = 1000
PLACE_RADIUS_M = 100  # an author has used a place if they geotagged this close to it
_ROW = 1_000_000  # a point is numbered row * _ROW + column
_STEP_M = METRES_PER_DEGREE / PER_DEGREE
_ROWS, _COLUMNS = (pl.col("lat") + 90) * PER_DEGREE, (pl.col("lon") + 180) * PER_DEGREE


def menu_size(settings: PrivacySettings) -> int:
    """The number of places. More reach more authors, but each takes 1 / (e^epsilon + k) of everyone's draws."""
    if settings.menu_places != "auto":
        return settings.menu_places
    return min(max(round(1.15 * math.exp(settings.epsilon / 2)), 2), 100)


def choose_menus(
    geotags: pl.DataFrame, clusters: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> pl.DataFrame:
    """The places where most authors are to be expected, numbered from 1. A slot with no crowded place has no row."""
    runs = split_by_validity(geotags, slots)
    return pl.concat([SCHEMA.to_frame(), *(_menus(known, clusters, run, settings) for run, known in runs)])


def _menus(
    geotags: pl.DataFrame, clusters: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> pl.DataFrame:
    geotags = (
        geotags.filter(inside(settings.city.area))
        .select(
            *("user_id", "lat", "lon", slot_number()),
            share=_UNIT // pl.len().over("user_id", "slot"),  # an author counts once in a slot
            at_event=pl.col("post_id").is_in(clusters["post_ids"].explode().implode()),
        )
        .sort("slot_number")
    )
    visits = grid_visits(geotags)
    rows: list[tuple] = []
    for week, week_slots in itertools.groupby(slots, week_of):
        names = {number_of(slot): slot for slot in week_slots}
        first = number_of(week) - settings.matching.menu_days * SLOTS_PER_DAY
        known = pl.col("slot_number").is_between(first, max(names))
        crowded = crowded_points(visits.filter(known), settings.privacy.min_place_authors)
        for number, chosen in _week_menus(geotags.filter(known), crowded, list(names), settings):
            rows += ((names[number], place, *point) for place, point in enumerate(chosen, start=1))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _week_menus(
    geotags: pl.DataFrame, crowded: pl.DataFrame, numbers: list[int], settings: Settings
) -> Iterator[tuple[int, list]]:
    plane, size = Plane.around(settings.city.area), menu_size(settings.privacy)
    points = np.column_stack(_degrees(crowded["point"].to_numpy()))
    x, y = plane.to_metres(*points.T)
    cells, cell = np.unique(_nearest_points(geotags), return_inverse=True)
    reach = reach_weights(crowded["point"].to_numpy(), cells, plane)
    posted, share, at_event, since = (
        column.to_numpy() for column in (*geotags["slot_number", "share", "at_event"], crowded["since"])
    )
    for number in numbers:
        start, stop = np.searchsorted(posted, [number, number + 1])
        recent = np.floor(share[:start] * np.exp2((posted[:start] - number) / HALF_LIFE_SLOTS))
        usual = _near(reach, cell[:start], recent) / max(recent.sum(), 1)
        now = _near(reach, cell[start:stop], share[start:stop] * at_event[start:stop])
        value = usual + EVENT_WEIGHT * now / (share[start:stop].sum() + EVENT_DOUBT * _UNIT)
        value[since > number] = -1
        chosen: list[list[float]] = []
        while len(chosen) < size and value.max(initial=-1) >= 0:
            best = value.argmax()
            chosen.append(points[best].tolist())
            value[(x - x[best]) ** 2 + (y - y[best]) ** 2 <= SPACING_M**2] = -1
        yield number, chosen


def _near(reach: sparse.csr_array, cell: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return reach @ np.bincount(cell, weight, reach.shape[1])


def _degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (points // _ROW - 90 * PER_DEGREE) / PER_DEGREE, (points % _ROW - 180 * PER_DEGREE) / PER_DEGREE


def _nearest_points(geotags: pl.DataFrame) -> np.ndarray:
    return geotags.select((_ROWS.round() * _ROW + _COLUMNS.round()).cast(pl.Int64)).to_series().to_numpy()


def grid_visits(geotags: pl.DataFrame) -> pl.DataFrame:
    """Each geotag (point, user_id, slot_number) at the corners of its grid cell that lie within `PLACE_RADIUS_M`."""
    corners = ((_ROWS.floor() + north, _COLUMNS.floor() + east) for north in (0, 1) for east in (0, 1))
    authors = geotags.with_columns(pl.col("user_id").rank("dense")).lazy()
    return pl.concat(
        authors.filter(
            distance_m(pl.col("lat"), pl.col("lon"), row / PER_DEGREE - 90, column / PER_DEGREE - 180) <= PLACE_RADIUS_M
        ).select("user_id", "slot_number", point=(row * _ROW + column).cast(pl.Int64))
        for row, column in corners
    ).collect()


def crowded_points(visits: pl.DataFrame, min_authors: int) -> pl.DataFrame:
    """The points with enough distinct authors, each with the slot number `since` which it has had them."""
    return (
        visits.group_by("point", "user_id")
        .agg(since=pl.col("slot_number").min())
        .sort("point", "since")
        .filter(pl.col("point") == pl.col("point").shift(min_authors - 1))
        .unique("point", keep="first", maintain_order=True)
        .drop("user_id")
    )


def reach_weights(points: np.ndarray, cells: np.ndarray, plane: Plane) -> sparse.csr_array:
    """Whole-number weights that fall from each point to the (sorted) cells within `HIT_M` of it."""
    width_m = _STEP_M * max(np.cos(np.radians(plane.lat)), 0.1)
    rows, columns = int(HIT_M / _STEP_M), int(HIT_M / width_m)
    north, east = np.mgrid[-rows : rows + 1, -columns : columns + 1].reshape(2, -1)
    apart = np.hypot(north * _STEP_M, east * width_m) / HIT_M
    steps, weights = (north * _ROW + east)[apart <= 1], np.round(100 * np.exp(-2 * apart[apart <= 1] ** 2))
    wanted = steps[:, None] + points
    found = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
    step, point = np.nonzero(cells[found] == wanted)
    return sparse.csr_array((weights[step], (point, found[step, point])), (len(points), len(cells)))
