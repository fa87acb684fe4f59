"""Each slot's menu: the few crowded places that a release may name. It is built from geotagged posts alone."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.catalog.ledger import MENUS
from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, number_of, week_of
from pgent_lib.filters.geotag_filter import split_by_validity
from pgent_lib.privacy import places
from pgent_lib.privacy.settings import PrivacySettings
from pgent_lib.settings import Settings

SCHEMA = MENUS.schema(without=("edition",))
HALF_LIFE_SLOTS = 14 * SLOTS_PER_DAY
EVENT_WEIGHT = 0.5  # of the slot's events, against 1 for all history
EVENT_DOUBT = 20  # authors added to a slot's total, so that a handful do not look like a crowd
SPACING_M = 1.5 * HIT_M
_UNIT = 2**16  # whole numbers add up the same in any order


def menu_size(settings: PrivacySettings) -> int:
    """More places reach more authors, but each takes 1 / (e^epsilon + k) of everyone's draws."""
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
    visits = places.visits(geotags)
    rows: list[tuple] = []
    for week, week_slots in itertools.groupby(slots, week_of):
        names = {number_of(slot): slot for slot in week_slots}
        first = number_of(week) - settings.matching.menu_days * SLOTS_PER_DAY
        known = pl.col("slot_number").is_between(first, max(names))
        crowded = places.crowded(visits.filter(known), settings.privacy.min_place_authors)
        for number, chosen in _week_menus(geotags.filter(known), crowded, list(names), settings):
            rows += ((names[number], place, *point) for place, point in enumerate(chosen, start=1))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _week_menus(
    geotags: pl.DataFrame, crowded: pl.DataFrame, numbers: list[int], settings: Settings
) -> Iterator[tuple[int, list]]:
    plane, size = Plane.around(settings.city.area), menu_size(settings.privacy)
    points = np.column_stack(places.degrees(crowded["point"].to_numpy()))
    x, y = plane.to_metres(*points.T)
    cells, cell = np.unique(places.nearest(geotags), return_inverse=True)
    reach = places.reach(crowded["point"].to_numpy(), cells, plane)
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
