"""One label for each author and slot, and its randomised draw."""

import os
from collections.abc import Callable

import numpy as np
import polars as pl

from pgent_lib.geometry import HIT_M, Plane
from pgent_lib.posts import week_start
from pgent_lib.privacy import budget
from pgent_lib.privacy.randomised_response import UNKNOWN, respond
from pgent_lib.privacy.settings import MICRO, PrivacySettings, micros
from pgent_lib.settings import Settings

CANDIDATES = ["candidate_lats", "candidate_lons", "candidate_probabilities"]
DRAWS = pl.Schema({"slot": pl.Datetime("us"), "user_id": pl.String(), "place": pl.Int32()})


def min_probability(settings: PrivacySettings) -> float:
    """At small epsilons noise names wrong places anyway, so an unsure label does less harm to precision."""
    if settings.min_label_probability != "auto":
        return settings.min_label_probability
    return min(settings.epsilon / 20, 0.25)


def choose_labels(geocodes: pl.DataFrame, menus: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The menu place that is most likely right, on average over an author's geocodes in the slot, if likely enough.

    `geocodes` carries `user_id`. A label depends on that author's rows alone.
    """
    plane = Plane.around(settings.city.area)
    places = menus.sort("slot", "place").partition_by("slot", as_dict=True)
    labels = [pl.DataFrame(schema=DRAWS)]
    candidates = (
        geocodes.select("slot", "user_id", *CANDIDATES, posts=pl.len().over("slot", "user_id"))
        .sort("slot", "user_id")
        .with_columns(author=pl.struct("slot", "user_id").rle_id())
        .explode(CANDIDATES)
        .drop_nulls()
    )
    for slot, rows in candidates.partition_by("slot", as_dict=True).items():
        if slot not in places:
            continue
        x, y = plane.to_metres(rows["candidate_lats"].cast(pl.Float64), rows["candidate_lons"].cast(pl.Float64))
        place_x, place_y = plane.to_metres(places[slot]["lat"], places[slot]["lon"])
        share = (rows["candidate_probabilities"] / rows["posts"]).to_numpy()
        covered = _coverage((x - place_x[:, None]) ** 2 + (y - place_y[:, None]) ** 2) * share
        firsts = np.unique(rows["author"].to_numpy(), return_index=True)[1]
        probability = np.add.reduceat(covered, firsts, axis=1)
        sure = probability.max(axis=0) > min_probability(settings.privacy)
        place = np.where(sure, probability.argmax(axis=0) + 1, UNKNOWN)
        labels.append(rows.select("slot", "user_id")[firsts].with_columns(place=pl.Series(place, dtype=pl.Int32)))
    return pl.concat(labels)


def _coverage(squared_distance: np.ndarray) -> np.ndarray:
    """The share of a candidate's probability that also lies within `HIT_M` of a place: all at 0 m, half at `HIT_M`."""
    return np.maximum(0, 1 - squared_distance / (2 * HIT_M**2))


def draw_labels(
    turns: pl.DataFrame,
    geocodes: pl.DataFrame,
    menus: pl.DataFrame,
    settings: Settings,
    random_bytes: Callable[[int], bytes] = os.urandom,
) -> pl.DataFrame:
    """A draw for every turn (slot, user_id, cost) whose slot has a menu. No geocode means the label `unknown`."""
    wanted = geocodes.join(turns, on=["slot", "user_id"], how="semi")
    labelled = (
        turns.join(menus.group_by("slot").len("places"), on="slot")
        .join(choose_labels(wanted, menus, settings), on=["slot", "user_id"], how="left")
        .with_columns(pl.col("place").fill_null(UNKNOWN))
        .sort("slot", "user_id")
    )
    draws = [
        rows.with_columns(place=respond(rows["place"].to_numpy(), places, cost / MICRO, random_bytes))
        for (places, cost), rows in labelled.partition_by("places", "cost", as_dict=True).items()
    ]
    return pl.concat([labelled.clear(), *draws]).drop("places")


def simulate_release(
    posts: pl.DataFrame, geocodes: pl.DataFrame, menus: pl.DataFrame, settings: Settings, rng: np.random.Generator
) -> pl.DataFrame:
    """The rows (post_id, slot, lat, lon) that a fresh home would publish. They are seeded: never publish them."""
    posts = posts.select("post_id", "user_id", "slot")
    cost = pl.lit(micros(settings.privacy.epsilon), pl.Int64)
    turns = posts.select("user_id", "slot", week=week_start(), cost=cost).unique()
    turns = budget.affordable(turns, pl.DataFrame(schema=budget.SPENDING), settings.privacy)
    authored = geocodes.select("post_id", *CANDIDATES).join(posts, on="post_id")
    return (
        posts.join(draw_labels(turns, authored, menus, settings, rng.bytes), on=["slot", "user_id"])
        .join(menus, on=["slot", "place"], how="left")
        .select("post_id", "slot", "lat", "lon")
    )
