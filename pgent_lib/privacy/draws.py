"""Choose the menu place, or label, of each author in a slot, and draw it by randomised response."""

import os
from collections.abc import Callable

import numpy as np
import polars as pl

from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.table import MICRO
from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.posts import slot_number
from pgent_lib.privacy import budget
from pgent_lib.privacy.randomised_response import UNKNOWN, respond
from pgent_lib.settings import PrivacySettings, Settings, micros


def min_probability(settings: PrivacySettings) -> float:
    """The chance that a label needs. It is lower at small epsilons, where noise names wrong places anyway."""
    if settings.min_label_probability != "auto":
        return settings.min_label_probability
    return min(settings.epsilon / 20, 0.25)


def choose_labels(geocodes: pl.DataFrame, menus: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The menu place that is most likely right, on average over an author's geocodes in the slot, if likely enough.

    `geocodes` carries `user_id`. A label depends on that author's rows alone.
    """
    plane, places = Plane.around(settings.city.area), menus.sort("place").partition_by("slot", as_dict=True)
    geocodes = geocodes.filter(pl.col("slot").is_in(menus["slot"].implode()), pl.col(CANDIDATES[0]).list.len() > 0)
    authors = geocodes.with_row_index("row").group_by("slot", "user_id").agg("row").sort("slot")
    lists = geocodes.select(CANDIDATES)[authors["row"].explode(empty_as_null=False)]
    lat, lon, probability = (column.explode(empty_as_null=False).to_numpy() for column in lists)
    x, y = (axis.astype(np.float32) for axis in plane.to_metres(lat.astype(float), lon.astype(float)))
    posts = authors["row"].list.len().to_numpy()
    bounds = _starts(lists[:, 0].list.len().to_numpy())[_starts(posts)]  # of each author's candidates

    labels, first = np.zeros(len(authors), np.int32), 0
    for count, slot in authors["slot"].rle().struct.unnest().rows():
        own, theirs = slice(first, first + count), slice(bounds[first], bounds[first + count])
        place_x, place_y = np.array(plane.to_metres(*places[slot,]["lat", "lon"]), np.float32)[:, :, None]
        covered = _coverage((x[theirs] - place_x) ** 2 + (y[theirs] - place_y) ** 2) * probability[theirs]
        chances = np.add.reduceat(covered, bounds[own] - bounds[first], axis=1)
        sure = chances.max(axis=0) > min_probability(settings.privacy) * posts[own]
        labels[own] = np.where(sure, chances.argmax(axis=0) + 1, UNKNOWN)
        first += count
    return authors.select("slot", "user_id", place=labels)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _coverage(squared_distance: np.ndarray) -> np.ndarray:
    """The share of a candidate's probability that also lies within `HIT_M` of a place: all at 0 m, half at `HIT_M`."""
    return np.maximum(0, 1 - squared_distance / (2 * HIT_M**2))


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
