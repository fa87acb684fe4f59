"""The paper's matcher (Algorithm 2): a post goes to the event of its slot with the highest S1 x S2."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.core.geometry import with_metres
from pgent_lib.core.kernels import first_from, kernel
from pgent_lib.core.posts import geotag_window, inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY, number_of
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Occurrences, find_occurrences, hash_terms

MATCHES = pl.Schema(
    {"post_id": pl.String(), "slot": pl.Datetime("us"), "cluster_id": pl.Int32()}
    | dict.fromkeys(["lat", "lon", "similarity", "proximity", "s1", "s2", "probability"], pl.Float64())
    | {"row": pl.UInt32()}
)
MAX_CANDIDATES = 16
_HELD_OUT = 5  # one geotag in this many is matched, as if it had none, to set the thresholds


def match_events(
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    clusters: pl.DataFrame,
    vectors: pl.DataFrame,
    settings: Settings,
    plain: Tokens | None = None,
) -> pl.DataFrame:
    """One row for each post and event of its slot that share a keyword. A post's rows are adjacent.

    `row` is the post's position in `posts`. Given the texts' `plain` tokens, accents do not count.
    """
    if posts.is_empty() or vectors.is_empty():
        return pl.DataFrame(schema=MATCHES)
    # Popularity is exp(H), with the location entropy H scaled to [0, 1] within the slot.
    events = clusters.sort("slot", "cluster_id")
    highest = events.select(pl.col("entropy_bits").max().over("slot")).to_series().to_numpy()
    popularity = np.exp(events["entropy_bits"].to_numpy() / np.where(highest > 0, highest, 1))
    events = events.select("slot", "cluster_id", "lat", "lon")
    row, event, similarity = _compare(posts, events, vectors, plain)
    distance = _distance_to_author(posts, row, with_metres(events, settings.city.area), event, geotags, settings)
    proximity = np.zeros(len(row))
    known = np.isfinite(distance)
    proximity[known] = np.exp(-settings.paper.decay_per_km * distance[known] / 1000)
    s1 = popularity[event] + proximity
    s2 = similarity / np.bincount(row, similarity)[row]
    probability = s1 * s2 / np.bincount(row, s1 * s2)[row]
    scores = {"similarity": similarity, "proximity": proximity, "s1": s1, "s2": s2, "probability": probability}
    matches = events[event].with_columns(posts["post_id"].gather(row), row=row, **scores)
    return matches.select(MATCHES.names()).cast(MATCHES)


def best_events(matches: pl.DataFrame, thresholds: Sequence[float]) -> pl.DataFrame:
    """The geocode of each matched post. `thresholds` has one similarity for each slot of the day, from 02:00."""
    threshold = pl.lit(pl.Series(thresholds, dtype=pl.Float64)).gather(slot_number() % SLOTS_PER_DAY)
    # The probability alone is 1 for any post that matches just one event, however weakly.
    confidence = pl.col("probability") * (pl.col("similarity") + pl.col("proximity")) / 2
    candidates = {"candidate_lats": "lat", "candidate_lons": "lon", "candidate_probabilities": "probability"}
    return (
        matches.sort("row", -pl.col("probability"), "cluster_id")
        .group_by("row")
        .agg(
            pl.col("post_id", "slot", "lat", "lon", "similarity", "proximity", "probability").first(),
            **{name: pl.col(of).cast(pl.Float32).head(MAX_CANDIDATES) for name, of in candidates.items()},
        )
        .sort("slot", "row")
        .with_columns(confidence=confidence, above_threshold=pl.col("similarity") >= threshold)
        .select("post_id", "slot", "lat", "lon", "confidence", "above_threshold", *candidates)
    )


def dynamic_thresholds(geotags: pl.DataFrame, week: dt.datetime, settings: Settings) -> list[float]:
    """The mean best similarity in each slot of the day, over the days before the week.

    The posts matched are geotagged ones, held out while the events are found again, so that none matches itself and
    no post without a geotag has a say. A slot of the day with no match takes the mean of all.
    """
    end, options = number_of(week), settings.paper
    geotags = geotags.filter(slot_number().is_between(end - settings.matching.history_days * SLOTS_PER_DAY, end - 1))
    recent = (slot_number() >= end - options.threshold_days * SLOTS_PER_DAY) & inside(settings.city.area)
    held_out = geotags.filter(recent).sort("created_at", "post_id").gather_every(_HELD_OUT)
    evidence = geotags.join(held_out, on="post_id", how="anti", maintain_order="left")
    events = find_slot_events(evidence, held_out["slot"].unique().sort().to_list(), settings)
    matches = match_events(held_out, evidence, events.clusters, events.vectors, settings)
    if matches.is_empty():
        return [0.0] * SLOTS_PER_DAY
    best = matches.group_by("row").agg(slot_number().first() % SLOTS_PER_DAY, pl.col("similarity").max()).sort("row")
    of_day, similarity = best["slot_number"].to_numpy(), best["similarity"].to_numpy()
    samples = (similarity[of_day == slot] if slot in of_day else similarity for slot in range(SLOTS_PER_DAY))
    return [float(sample.mean() * (1 + options.threshold_percent / 100)) for sample in samples]


def _compare(
    posts: pl.DataFrame, events: pl.DataFrame, vectors: pl.DataFrame, plain: Tokens | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The post's row, the event's row and their cosine (Eq. 19), for each pair that shares a keyword."""
    tokens = plain or tokenize(posts["text"])
    entries = (
        vectors.with_columns(hash=hash_terms(vectors["keyword"], accents=not plain))
        .join(events.select("slot", "cluster_id").with_row_index("event"), on=["slot", "cluster_id"])
        .sort("slot", "hash", "event", "keyword")  # without accents, two keywords can be one term
    )
    number, hashes = entries.select(slot_number()).to_series().to_numpy(), entries["hash"].to_numpy()
    event, weight = entries["event"].to_numpy().astype(np.int64), entries["weight"].to_numpy()
    unit_weight = weight / np.sqrt(np.bincount(event, weight**2))[event]
    terms = np.flatnonzero((np.diff(number, prepend=-1) != 0) | (hashes != np.roll(hashes, 1)))

    post_number = posts.select(slot_number()).to_series().to_numpy()
    rows = np.argsort(post_number, kind="stable")
    edges = np.union1d(number, [*(np.unique(number) + 1), post_number.min(), post_number.max() + 1])
    bounds = np.array([np.searchsorted(post_number[rows], edges), np.searchsorted(number[terms], edges)])
    occurrences = find_occurrences(tokens, rows, hashes[terms], bounds)
    idf = entries["idf"].to_numpy()[terms]
    text, event, cosine = _cosines(occurrences, idf, np.append(terms, len(entries)), event, unit_weight, len(events))
    return rows[text], event, cosine


@kernel
def _cosines(
    occurrences: Occurrences, idf: np.ndarray, starts: np.ndarray, event: np.ndarray, weight: np.ndarray, events: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute each text's cosine with each event. Term i's events and weights are `starts[i]:starts[i + 1]`."""
    most = 0
    for term in occurrences.terms:
        most += starts[term + 1] - starts[term]
    texts, matched, cosines = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float64)
    repeats, dot, count = np.zeros(len(idf), np.int64), np.zeros(events), 0
    for text in range(len(occurrences.starts) - 1):
        first, squared = count, 0.0
        for occurrence in range(occurrences.starts[text], occurrences.starts[text + 1]):
            term = occurrences.terms[occurrence]
            squared += (2 * repeats[term] + 1) * idf[term] ** 2  # takes (n idf)^2 to ((n + 1) idf)^2
            repeats[term] += 1
            for entry in range(starts[term], starts[term + 1]):
                if dot[event[entry]] == 0:
                    texts[count], matched[count] = text, event[entry]
                    count += 1
                dot[event[entry]] += idf[term] * weight[entry]
        for occurrence in range(occurrences.starts[text], occurrences.starts[text + 1]):
            repeats[occurrences.terms[occurrence]] = 0
        for pair in range(first, count):
            cosines[pair] = min(dot[matched[pair]] / np.sqrt(squared), 1.0)
            dot[matched[pair]] = 0
    return texts[:count], matched[:count], cosines[:count]


def _distance_to_author(
    posts: pl.DataFrame,
    row: np.ndarray,
    events: pl.DataFrame,
    event: np.ndarray,
    geotags: pl.DataFrame,
    settings: Settings,
) -> np.ndarray:
    """Metres from each event to the author's nearest recent geotag (Eq. 14), or infinity."""
    last = events.select(slot_number()).to_series().to_numpy()
    window = settings.paper.author_days * SLOTS_PER_DAY
    visits = geotag_window(geotags, last, settings.paper.author_days, settings.city.area)
    visits = visits.select("user_id", "slot_number", "x", "y")
    authors = visits["user_id"].unique().to_frame().with_row_index("author")

    def keys(frame: pl.DataFrame) -> np.ndarray:  # leave the low bits for a slot number
        found = frame.select("user_id").join(authors, on="user_id", how="left", maintain_order="left")
        return found["author"].fill_null(len(authors)).to_numpy().astype(np.int64) << 30

    visit_keys = keys(visits) + visits["slot_number"].to_numpy()
    order = np.argsort(visit_keys)
    return _nearest(
        keys(posts.select("user_id")[row]) + last[event],
        window,
        np.column_stack([events["x"], events["y"]]).take(event, axis=0),
        visit_keys[order],
        np.column_stack([visits["x"], visits["y"]]).take(order, axis=0),
    )


@kernel
def _nearest(ends: np.ndarray, window: int, places: np.ndarray, keys: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """The distance from each place to the nearest visit whose key is at most `window` before its end."""
    result = np.empty(len(ends), np.float64)
    for pair in range(len(ends)):
        visit, best = first_from(keys, 0, len(keys), ends[pair] - window), np.inf
        while visit < len(keys) and keys[visit] <= ends[pair]:
            best = min(best, (visits[visit, 0] - places[pair, 0]) ** 2 + (visits[visit, 1] - places[pair, 1]) ** 2)
            visit += 1
        result[pair] = np.sqrt(best)
    return result
