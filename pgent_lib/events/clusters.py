"""Each slot's clusters of geotags, with their circle, duration, authors and location entropy."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.catalog.events import CLUSTERS
from pgent_lib.core.geometry import Plane, with_metres
from pgent_lib.core.posts import geotag_window, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, number_of, start_of
from pgent_lib.events.osp_cluster import NOISE, osp_cluster
from pgent_lib.settings import Settings
from pgent_lib.text.vocabulary import numbered

SCHEMA = CLUSTERS.schema()
AUTO_SHARE = 0.01  # "auto" asks for this share of a usual slot's authors, which is the paper's 70 at 7,000 a slot
AUTO_LEAST = 2


def find_clusters(
    geotags: pl.DataFrame, seeds: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> pl.DataFrame:
    """The clusters of the slots, numbered within each slot in order of their first post."""
    options = settings.clusters
    numbers = np.unique([number_of(slot) for slot in slots]).astype(np.int64)
    recent = geotag_window(geotags, numbers, options.volume_days, settings.city.area)
    recent = recent.with_columns(author=numbered(recent["user_id"].hash().to_numpy())[1].astype(np.int64))
    needed = choose_min_authors(recent, numbers, settings)

    recent = recent.filter(pl.col("slot_number").is_in(numbers))
    slot = np.searchsorted(numbers, recent["slot_number"].to_numpy())
    slot_starts = np.array([start_of(int(number), settings.city.zone).timestamp() for number in numbers], np.int64)
    seconds = recent["created_at"].dt.epoch("s").to_numpy() - slot_starts[slot]
    points = np.column_stack([_whole_metres(recent), seconds, recent["author"]])
    seed_places = _whole_metres(with_metres(seeds, settings.city.area))
    seed_weeks = seeds.select(slot_number("week") // SLOTS_PER_WEEK).to_series().to_numpy()

    labels, weeks = np.full(len(points), NOISE), numbers // SLOTS_PER_WEEK
    for week, min_authors in sorted(set(zip(weeks, needed, strict=True))):
        rows = np.flatnonzero(((weeks == week) & (needed == min_authors))[slot])
        found = osp_cluster(
            points[rows],
            seed_places[seed_weeks == week],
            numbers[slot[rows]] % SLOTS_PER_WEEK,
            eps=options.eps_m,
            tau=options.tau_seconds,
            min_authors=min_authors,
            omega=options.omega,
            merge=options.merge_m,
        )
        labels[rows] = np.where(found == NOISE, NOISE, found + labels.max(initial=NOISE) + 1)
    members = recent.with_columns(label=labels, needed=needed[slot]).filter(pl.col("label") != NOISE)
    return _describe(members, Plane.around(settings.city.area))


def choose_min_authors(recent: pl.DataFrame, numbers: np.ndarray, settings: Settings) -> np.ndarray:
    """MinPts for each slot number. "auto" follows the mean authors of the slots that have geotags, up to this one."""
    options = settings.clusters
    if options.min_authors != "auto":
        return np.full(len(numbers), options.min_authors)
    volume = recent.group_by("slot_number").agg(authors=pl.col("author").n_unique()).sort("slot_number")
    total = np.append(0, volume["authors"].cast(pl.Int64).cum_sum())
    bounds = [numbers - options.volume_days * SLOTS_PER_DAY, numbers + 1]
    first, last = np.searchsorted(volume["slot_number"].to_numpy(), bounds)
    usual = (total[last] - total[first]) / np.maximum(last - first, 1)
    return np.maximum(np.rint(usual * AUTO_SHARE), AUTO_LEAST).astype(np.int64)


def _whole_metres(places: pl.DataFrame) -> np.ndarray:
    return np.rint(places.select("x", "y").to_numpy()).astype(np.int64)


def _describe(members: pl.DataFrame, plane: Plane) -> pl.DataFrame:
    """Summarise each cluster. NumPy adds the floats in the order of the posts, so the sums never vary."""
    _, label, posts = np.unique(members["label"].to_numpy(), return_inverse=True, return_counts=True)
    x, y = (np.bincount(label, members[axis].to_numpy()) / posts for axis in ("x", "y"))
    lat, lon = plane.to_degrees(x, y)
    members = members.with_columns(
        label=label, reach=np.hypot(members["x"].to_numpy() - x[label], members["y"].to_numpy() - y[label])
    )
    visits = members.group_by("label", "author").len().sort("label", "len")
    visited = visits["label"].to_numpy()
    share = visits["len"].to_numpy() / posts[visited]
    return (
        members.with_row_index("row")
        .group_by("label")
        .agg(
            pl.col("slot", "needed", "row").first(),
            radius_m=pl.col("reach").max(),
            started_at=pl.col("created_at").first(),
            ended_at=pl.col("created_at").last(),
            post_ids="post_id",
        )
        .sort("label")
        .with_columns(
            lat=lat,
            lon=lon,
            posts=posts,
            authors=np.bincount(visited),
            entropy_bits=np.bincount(visited, share * np.log2(1 / share)),
        )
        .filter(pl.col("authors") >= pl.col("needed"))  # another cluster may have taken its shared posts
        .sort("row")
        .with_columns(cluster_id=pl.int_range(pl.len()).over("slot"))
        .select(SCHEMA.names())
        .cast(SCHEMA)
    )
