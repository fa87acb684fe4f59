"""Choose each slot's menu from geotags alone: the few crowded points of a 0.001 degree grid that a draw may name."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.ledger import MENUS
from pgent_lib.core.geometry import HIT_M, METRES_PER_DEGREE, Plane, distance_m
from pgent_lib.core.kernels import first_from, lean_kernel, record
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, first_of_week, number_of
from pgent_lib.filters.geotag_filter import split_by_validity
from pgent_lib.settings import PrivacySettings, Settings

SCHEMA = MENUS.schema(without=("edition",))
HALF_LIFE_SLOTS = 14 * SLOTS_PER_DAY
EVENT_WEIGHT = 0.5  # of the slot's events, against 1 for all history
EVENT_DOUBT = 20  # authors added to a slot's total, so that a handful do not look like a crowd
SPACING_M = 1.5 * HIT_M
_UNIT = 2**16  # whole numbers add up the same in any order
_NEVER = 2**62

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


class _Crowds(NamedTuple):
    """The points that may be on a menu. Point i has the visits `starts[i]:starts[i + 1]`, in time order."""

    x: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    slots: np.ndarray
    authors: np.ndarray


class _Reach(NamedTuple):
    """Point i reaches the cells `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    cells: np.ndarray
    weights: np.ndarray


_GEOTAG = record(i8="slot cell", f8="share share_at_event")


def _menus(
    geotags: pl.DataFrame, clusters: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> pl.DataFrame:
    numbers, history = np.array([*map(number_of, slots)]), settings.matching.menu_days * SLOTS_PER_DAY
    firsts = first_of_week(numbers) - history  # each slot's oldest evidence
    geotags = (
        geotags.filter(inside(settings.city.area), slot_number().is_between(firsts[0], numbers[-1]))
        .select(
            *("user_id", "lat", "lon", slot_number()),
            share=_UNIT // pl.len().over("user_id", "slot"),  # an author counts once in a slot
            at_event=pl.col("post_id").is_in(clusters["post_ids"].explode().implode()),
        )
        .sort("slot_number")
    )
    plane, least = Plane.around(settings.city.area), settings.privacy.min_place_authors
    (cells, records), (points, crowds) = _records(geotags), _crowds(geotags, least, plane)
    decay = np.exp2(-np.arange(history + SLOTS_PER_WEEK) / HALF_LIFE_SLOTS)  # by age in slots
    chosen = np.full((len(slots), menu_size(settings.privacy)), -1)
    since, values, seen = np.empty(len(points), np.int64), np.empty(len(points)), np.full(len(geotags) + 1, -1)
    weights, reach = np.empty((2, len(cells))), _reach(points, cells, plane)
    for week in np.split(np.arange(len(slots)), np.flatnonzero(np.diff(firsts)) + 1):
        own, seen[:] = slice(week[0], week[-1] + 1), -1
        _crowded_since(crowds, firsts[week[0]], least, seen, since)
        known, crowded = records[np.searchsorted(records["slot"], firsts[week[0]]) :], since <= numbers[week[-1]]
        _choose(known, crowds, np.flatnonzero(crowded), since, reach, decay, numbers[own], weights, values, chosen[own])
    slot, place = np.nonzero(chosen >= 0)
    lat, lon = _degrees(points[chosen[slot, place]])
    return pl.DataFrame({"slot": pl.Series(slots).gather(slot), "place": place + 1, "lat": lat, "lon": lon}, SCHEMA)


def _records(geotags: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells that hold a geotag, and a `_GEOTAG` for each geotag."""
    records = np.empty(len(geotags), _GEOTAG)
    cells, records["cell"] = np.unique(_nearest_points(geotags), return_inverse=True)
    records["slot"], records["share"] = geotags["slot_number"].to_numpy(), geotags["share"].to_numpy()
    records["share_at_event"] = records["share"] * geotags["at_event"].to_numpy()
    return cells, records


def _crowds(geotags: pl.DataFrame, least: int, plane: Plane) -> tuple[np.ndarray, _Crowds]:
    """Return the points that ever have `least` authors, and their visits."""
    visits = _grid_visits(geotags).filter(pl.col("user_id").n_unique().over("point") >= least)
    visits = visits.sort("point", "slot_number")
    points, starts = np.unique(visits["point"].to_numpy(), return_index=True)
    slots, authors = (visits[name].to_numpy().astype(np.int64) for name in ("slot_number", "user_id"))
    return points, _Crowds(*plane.to_metres(*_degrees(points)), np.append(starts, len(visits)), slots, authors)


@lean_kernel
def _crowded_since(crowds: _Crowds, first: int, least: int, seen: np.ndarray, since: np.ndarray) -> None:
    """Find the slot by which each point has had `least` distinct authors, counting from the slot `first`."""
    for point in range(len(since)):
        since[point], authors, stop = _NEVER, 0, crowds.starts[point + 1]
        for visit in range(first_from(crowds.slots, crowds.starts[point], stop, first), stop):
            authors += seen[crowds.authors[visit]] != point
            seen[crowds.authors[visit]] = point
            if authors >= least:
                since[point] = crowds.slots[visit]
                break


@lean_kernel
def _choose(
    geotags: np.ndarray,
    crowds: _Crowds,
    points: np.ndarray,
    since: np.ndarray,
    reach: _Reach,
    decay: np.ndarray,
    numbers: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Fill in each slot's points, by the share of earlier geotags and of the slot's events that is near them."""
    earlier, now = weights[0], weights[1]
    for slot in range(len(numbers)):
        number, all_earlier, all_now = numbers[slot], 0.0, 0.0
        for cell in range(len(now)):
            earlier[cell] = now[cell] = 0
        for geotag in geotags:
            if geotag["slot"] > number:
                break
            if geotag["slot"] < number:
                weight = np.floor(geotag["share"] * decay[number - geotag["slot"]])
                earlier[geotag["cell"]] += weight
                all_earlier += weight
            else:
                now[geotag["cell"]] += geotag["share_at_event"]
                all_now += geotag["share"]
        for point in points:
            usual = at_events = 0.0
            for near in range(reach.starts[point], reach.starts[point + 1]):
                usual += reach.weights[near] * earlier[reach.cells[near]]
                at_events += reach.weights[near] * now[reach.cells[near]]
            value = usual / max(all_earlier, 1) + EVENT_WEIGHT * at_events / (all_now + EVENT_DOUBT * _UNIT)
            values[point] = value if since[point] <= number else -1
        for place in range(chosen.shape[1]):
            best, highest = -1, -1.0
            for point in points:
                if values[point] > highest:
                    best, highest = point, values[point]
            if best < 0:
                break
            chosen[slot, place] = best
            for point in points:
                if (crowds.x[point] - crowds.x[best]) ** 2 + (crowds.y[point] - crowds.y[best]) ** 2 <= SPACING_M**2:
                    values[point] = -1


def _degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (points // _ROW - 90 * PER_DEGREE) / PER_DEGREE, (points % _ROW - 180 * PER_DEGREE) / PER_DEGREE


def _nearest_points(geotags: pl.DataFrame) -> np.ndarray:
    return geotags.select((_ROWS.round() * _ROW + _COLUMNS.round()).cast(pl.Int64)).to_series().to_numpy()


def _grid_visits(geotags: pl.DataFrame) -> pl.DataFrame:
    """Each geotag (point, user_id, slot_number) at the corners of its grid cell that lie within `PLACE_RADIUS_M`."""
    corners = ((_ROWS.floor() + north, _COLUMNS.floor() + east) for north in (0, 1) for east in (0, 1))
    authors = geotags.with_columns(pl.col("user_id").rank("dense")).lazy()
    return pl.concat(
        authors.filter(
            distance_m(pl.col("lat"), pl.col("lon"), row / PER_DEGREE - 90, column / PER_DEGREE - 180) <= PLACE_RADIUS_M
        ).select("user_id", "slot_number", point=(row * _ROW + column).cast(pl.Int64))
        for row, column in corners
    ).collect()


def _reach(points: np.ndarray, cells: np.ndarray, plane: Plane) -> _Reach:
    """Whole-number weights that fall from each point to the (sorted) cells within `HIT_M` of it."""
    width_m = _STEP_M * max(np.cos(np.radians(plane.lat)), 0.1)
    rows, columns = int(HIT_M / _STEP_M), int(HIT_M / width_m)
    north, east = np.mgrid[-rows : rows + 1, -columns : columns + 1].reshape(2, -1)
    apart = np.hypot(north * _STEP_M, east * width_m) / HIT_M
    steps, weights = (north * _ROW + east)[apart <= 1], np.round(100 * np.exp(-2 * apart[apart <= 1] ** 2))
    wanted = steps[:, None] + points
    found = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
    point, step = np.nonzero((cells[found] == wanted).T)
    return _Reach(np.searchsorted(point, np.arange(len(points) + 1)), found[step, point], weights[step])
