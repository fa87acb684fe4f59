"""Choose the menu place, or label, of each author in a slot, and draw it by randomised response."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.table import MICRO
from pgent_lib.core.geometry import HIT_M, METRES_PER_DEGREE
from pgent_lib.core.kernels import helper, lean_kernel, record
from pgent_lib.core.posts import slot_number
from pgent_lib.privacy import budget
from pgent_lib.privacy.randomised_response import UNKNOWN, respond
from pgent_lib.settings import PrivacySettings, Settings, micros

_PLACE = record(f8="lat lon width")  # a degree of longitude is `width` degrees of latitude there


class _Authors(NamedTuple):
    """Author i has the geocodes `posts[starts[i]:starts[i + 1]]`, and the menu `first_place[i]:stop_place[i]`."""

    starts: np.ndarray
    posts: np.ndarray
    first_place: np.ndarray
    stop_place: np.ndarray


class _Candidates(NamedTuple):
    """Geocode i has the candidates `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    probability: np.ndarray


def min_probability(settings: PrivacySettings) -> float:
    """The chance that a label needs. It is lower at small epsilons, where noise names wrong places anyway."""
    if settings.min_label_probability != "auto":
        return settings.min_label_probability
    return min(settings.epsilon / 20, 0.25)


def choose_labels(geocodes: pl.DataFrame, menus: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The menu place that is most likely right, on average over an author's geocodes in the slot, if likely enough.

    `geocodes` carries `user_id`. A label depends on that author's rows alone.
    """
    menus = menus.sort("slot", "place")
    geocodes = geocodes.filter(pl.col("slot").is_in(menus["slot"].implode()), pl.col(CANDIDATES[0]).list.len() > 0)
    authors = geocodes.with_row_index("row").group_by("slot", "user_id").agg("row").sort("slot")
    lat, lon, probability = (geocodes[name].explode(empty_as_null=False).to_numpy(writable=True) for name in CANDIDATES)
    posts = authors["row"].explode(empty_as_null=False).to_numpy(writable=True)
    first, stop = (np.searchsorted(menus["slot"], authors["slot"], side) for side in ("left", "right"))
    places = np.zeros(len(menus), _PLACE)
    places["lat"], places["lon"] = menus["lat"].to_numpy(), menus["lon"].to_numpy()
    places["width"] = np.cos(np.radians(places["lat"]))

    labels = np.zeros(len(authors), np.int32)
    _label(
        _Authors(_starts(authors["row"]), posts, first, stop),
        _Candidates(_starts(geocodes[CANDIDATES[0]]), lat, lon, probability),
        places,
        float(min_probability(settings.privacy)),
        labels,
    )
    return authors.select("slot", "user_id", place=labels)


def _starts(lists: pl.Series) -> np.ndarray:
    return np.append(0, np.cumsum(lists.list.len().to_numpy(), dtype=np.int64))


@lean_kernel
def _label(authors: _Authors, candidates: _Candidates, places: np.ndarray, least: float, labels: np.ndarray) -> None:
    for author in range(len(labels)):
        posts = authors.posts[authors.starts[author] : authors.starts[author + 1]]
        labels[author], highest = UNKNOWN, least * len(posts)
        for number, place in enumerate(places[authors.first_place[author] : authors.stop_place[author]]):
            chance = 0.0
            for post in posts:
                for at in range(candidates.starts[post], candidates.starts[post + 1]):
                    chance += _coverage(place, candidates.lat[at], candidates.lon[at]) * candidates.probability[at]
            if chance > highest:
                labels[author], highest = number + 1, chance


@helper
def _coverage(place: np.void, lat: float, lon: float) -> float:
    """The share of a candidate's probability that also lies within `HIT_M` of a place: all at 0 m, half at `HIT_M`."""
    east = abs(lon - place["lon"])
    east, north = min(east, 360 - east) * place["width"], lat - place["lat"]
    return max(0.0, 1 - (east * east + north * north) * (METRES_PER_DEGREE**2 / (2 * HIT_M**2)))


def draw_labels(
    due: pl.DataFrame,
    geocodes: pl.DataFrame,
    menus: pl.DataFrame,
    settings: Settings,
    random_bytes: Callable[[int], bytes] = os.urandom,
) -> pl.DataFrame:
    """Draw for each due charge (slot, user_id, cost) whose slot has a menu. No geocode means `unknown`."""
    labelled = (
        due.join(menus.group_by("slot").len("places"), on="slot")
        .join(choose_labels(geocodes, menus, settings), on=["slot", "user_id"], how="left")
        .with_columns(pl.col("place").fill_null(UNKNOWN))
        .sort("slot", "user_id")  # so that a seeded simulation repeats
    )
    draws = [
        rows.with_columns(place=respond(rows["place"].to_numpy(), places, cost / MICRO, random_bytes))
        for (places, cost), rows in labelled.partition_by("places", "cost", as_dict=True).items()
    ]
    return pl.concat([labelled.clear(), *draws]).drop("places")


def simulate_release(
    posts: pl.DataFrame, geocodes: pl.DataFrame, menus: pl.DataFrame, settings: Settings, rng: np.random.Generator
) -> pl.DataFrame:
    """The rows (post_id, slot, lat, lon) that a fresh home would release. They are seeded: never publish them."""
    posts = posts.select("post_id", "user_id", "slot")
    due = posts.join(menus, on="slot", how="semi").select("user_id", "slot", start=slot_number()).unique()
    due = due.with_columns(
        *budget.spanning(pl.col("start"), pl.col("start")),
        account="user_id",
        cost=pl.lit(micros(settings.privacy.epsilon), pl.Int64),
    )
    due = budget.affordable(due, due.clear(), settings.privacy, draws=due.clear())
    authored = geocodes.select("post_id", *CANDIDATES).join(posts, on="post_id")
    return (
        posts.join(draw_labels(due, authored, menus, settings, rng.bytes), on=["slot", "user_id"])
        .join(menus, on=["slot", "place"], how="left")
        .select("post_id", "slot", "lat", "lon")
    )
