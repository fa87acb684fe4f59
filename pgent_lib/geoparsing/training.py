"""Fit the geoparser's weights on labelled collections and on made-up posts. Needs the extra `train`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, on_sphere
from pgent_lib.geoparsing.features import Features
from pgent_lib.geoparsing.gazetteer_index import CONTINENT, COUNTRY, REGION
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.geoparsing.made_up_posts import LABELS, LANGUAGES, make_posts
from pgent_lib.geoparsing.region import find_region
from pgent_lib.geoparsing.spans import SHORTLIST, Spans
from pgent_lib.geoparsing.weights import Weights
from pgent_lib.learning.fitting import Hyperparameters, fit_network, one_of_them
from pgent_lib.learning.network import Examples, Scorer
from pgent_lib.places.gazetteer import read_places

RECOGNISER = Hyperparameters(units=(48, 16), batch=512, decay=0.5, epochs=6)
RESOLVER = Hyperparameters(units=(16, 8), batch=256, decay=0.3, epochs=8, loss=one_of_them)
MADE_UP_POSTS = 250  # in each of the collections of one language
_GROUP_OF_KIND = {"continent": CONTINENT, "country": COUNTRY, "region": REGION, "state": REGION}
_REACH_M = 130_000  # a label's point may lie this far beyond the place that it means
_FAMOUS_PRIOR, _EVERYDAY_RARITY, _CLEAR_OUTER = 2, 1.2, 4


class Collection(NamedTuple):
    """`labels` has the `row`, `start` and `end` of each name in the texts, and its `kind`, `lat` and `lon` if known."""

    texts: pl.Series
    labels: pl.DataFrame
    region: Sequence[str] = ()
    places: pl.DataFrame | None = None
    geotags: pl.DataFrame | None = None  # `lat` and `lon` by text
    profiles: bool = False
    is_made_up: bool = False


class Lesson(NamedTuple):
    """What one collection teaches the recogniser and the resolver."""

    span_features: list[str]
    spans: Examples
    candidate_features: list[str]
    candidates: Examples


def read_collection(folder: Path) -> Collection:
    """Read `posts.parquet` and `truth.parquet`, and `places.parquet` if the folder has it."""
    files = [folder / name for name in ("posts.parquet", "truth.parquet", "places.parquet")]
    for file, needed in zip(files, (("post_id", "text"), ("post_id", "start", "end")), strict=False):
        if not file.is_file() or {*needed} - {*pl.read_parquet_schema(file)}:
            raise PgentError(f"{folder} needs a {file.name} with the columns {', '.join(needed)}.")
    posts, truth = (pl.read_parquet(file).cast({"post_id": pl.String}) for file in files[:2])
    posts = posts.with_row_index("row").with_columns(pl.col("text").fill_null(""))
    labels = truth.drop_nulls("start").rename({"level": "kind"}, strict=False).join(posts["post_id", "row"], "post_id")
    labels = pl.concat([LABELS.to_frame(), labels], how="diagonal_relaxed").select(LABELS.names()).cast(LABELS)
    region = find_region(posts if "user_id" in posts else posts.with_columns(user_id=None))
    places = read_places(files[2]) if files[2].is_file() else None
    return Collection(posts["text"], labels, region, places, posts["lat", "lon"] if "lat" in posts else None)


def versions(collection: Collection) -> Iterator[Collection]:
    """Yield a collection as it is, and parts of it with no region, no gazetteer and no capitals."""
    yield collection
    texts, labels = collection.texts, collection.labels
    lower = texts.str.to_lowercase()
    lower = lower.zip_with(lower.str.len_chars() == texts.str.len_chars(), texts)
    for spelled, share, region in ((texts, 2, ()), (lower, 6, collection.region), (lower, 7, ())):
        kept = pl.Series(np.arange(len(texts)) % share == 1)
        yield Collection(spelled.set(~kept, ""), labels.filter(pl.col("row") % share == 1), region)


def made_up_collections(size: int = MADE_UP_POSTS) -> Iterator[Collection]:
    for code in LANGUAGES:
        for seed in range(24 if code == "en" else 6):
            yield Collection(
                *make_posts(code, size, seed, profiles=seed % 3 == 2 if code == "en" else seed == 5),
                profiles=seed % 3 == 2 if code == "en" else seed == 5,
                is_made_up=True,
            )


def fit_weights(collections: Sequence[Collection], report: Callable[[str], None]) -> Weights:
    report(
        f"Finding the names in {sum(len(collection.texts) for collection in collections):,} posts, and in made-up ones."
    )
    lessons = [lesson(version) for collection in collections for version in versions(collection)]
    lessons += map(lesson, made_up_collections())
    report(f"Learning from {sum(len(lesson.spans.hits) for lesson in lessons):,} possible names.")
    return learn(lessons)


def learn(lessons: Sequence[Lesson]) -> Weights:
    span_features, spans, candidate_features, candidates = zip(*lessons, strict=True)
    spans, candidates = (Examples(*map(np.concatenate, zip(*parts, strict=True))) for parts in (spans, candidates))
    return Weights(
        Scorer(span_features[0], fit_network(spans, RECOGNISER)),
        Scorer(candidate_features[0], fit_network(candidates, RESOLVER)),
    )


def lesson(collection: Collection) -> Lesson:
    parser = Geoparser(collection.region, collection.places)
    found, features = parser.describe_spans(collection.texts, collection.profiles)
    spans = _labelled_spans(found, features, collection)
    listed = parser.gazetteer.places.take(found.shortlists["place"])
    right = _right_candidates(spans, listed, found.shortlists["entry"] >= 0)
    is_name, has_point = spans["is_name"].to_numpy().astype(float), spans["lat"].is_not_null().to_numpy()
    if collection.geotags is not None:  # a post that names a place where it was written means that place
        where = collection.geotags[found.spans["row"]]
        is_there = (_apart(listed, where) <= HIT_M) & listed["own"] & (found.shortlists["entry"] >= 0)
        is_meant = is_there.any(axis=1) & (found.spans["plausibility"] > 1) & (found.spans["outer"] == 0)
        is_name[is_meant], right[is_meant], has_point = 1, is_there[is_meant], has_point | is_meant
    right[:, SHORTLIST] = has_point & ~right.any(axis=1)
    judged = np.flatnonzero(~np.isnan(is_name))
    if collection.is_made_up and not collection.profiles:  # real posts teach English
        judged = judged[features["english"][judged] < 0.6]
    named = np.flatnonzero((is_name == 1) & right.any(axis=1) & features["known"])
    real = found.shortlists["entry"][named] >= 0
    real[:, SHORTLIST] = True
    of_spans = {name: values[judged] for name, values in features.items()}
    of_candidates = parser.describe_candidates(found, features, named)
    hits = is_name[judged, None] == 1
    return Lesson(
        [*of_spans],
        _examples(of_spans, hits, np.ones_like(hits)),
        [*of_candidates],
        _examples(of_candidates, right[named], real),
    )


def _examples(features: Features, hits: np.ndarray, real: np.ndarray) -> Examples:
    values = np.array([np.broadcast_to(column, hits.T.shape) for column in features.values()], np.float16)
    return Examples(np.ascontiguousarray(np.moveaxis(values, -1, 0)), np.zeros((len(hits), 0), np.float32), hits, real)


def _labelled_spans(found: Spans, features: Features, collection: Collection) -> pl.DataFrame:
    """Return, for each span, the label that it overlaps, and `is_name`, which is null where the labels cannot tell."""
    row = found.spans["row"].astype(np.int64)
    start, end = (found.tokens.code_points(row, found.spans[edge]) for edge in ("start", "stop"))
    columns = {
        name: features[name]
        for name in ("known", "hashtag", "part_of_hashtag", "prior", "rarity", "is_country", "outer")
    }
    spans = (
        pl.DataFrame(columns)
        .with_columns(row=row, low=start, high=end, written=np.ascontiguousarray(found.spans["written"]))
        .with_row_index("span")
    )
    low, high, known = pl.col("low"), pl.col("high"), pl.col("known")
    miss = (low - pl.col("start")).abs() + (high - pl.col("end")).abs()
    pairs = spans.join(collection.labels.with_row_index("label"), "row").filter(
        low < pl.col("end"), pl.col("start") < high
    )
    # A label goes to the known span that fits it best, and to an unknown one that fits it better still.
    best_known = miss.filter(known).min().over("label").fill_null(999)
    fits = pl.when(known).then(miss == best_known).otherwise((miss <= 2) & (miss < best_known - 2))
    is_within = (low >= pl.col("start")) & (high <= pl.col("end"))
    is_beside = known & is_within & (best_known > 2)  # Dallas, in a label "Dallas convention center"
    is_name = (
        pl.when(fits)
        .then(True)
        .when(is_beside | (~known & is_within & (best_known == 999)))
        .then(None)
        .otherwise(False)
    )
    pairs = (
        pairs.with_columns(is_name=is_name, is_labelled=True, kind=pl.when(miss <= 2).then("kind"))
        .sort("span", miss, "label")
        .unique("span", keep="first")
    )
    spans = spans.join(
        pairs.select("span", "is_name", "is_labelled", "kind", "lat", "lon"), "span", "left", maintain_order="left"
    )

    # Labellers pass over names in hashtags, so those are taken to be what the same words usually are elsewhere.
    labelled = pl.when("is_labelled").then("is_name").otherwise(False)
    usually = labelled.filter(~pl.col("hashtag")).mean().over("written")
    is_unsaid = pl.col("part_of_hashtag") & ~labelled.fill_null(False)
    is_name = (
        pl.when(~is_unsaid)
        .then(labelled)
        .when(pl.col("outer") > _CLEAR_OUTER)
        .then(False)
        .when(usually >= 0.6)
        .then(True)
        .when(usually <= 0.2)
        .then(False)
    )
    if collection.is_made_up:  # the random words include the names of famous places
        is_famous = pl.col("is_country") | (pl.col("prior") > _FAMOUS_PRIOR) & (pl.col("rarity") > _EVERYDAY_RARITY)
        is_name = pl.when(pl.col("is_labelled").is_not_null() | ~is_famous).then(is_name)
    return spans.with_columns(is_name=is_name.cast(pl.Float64))


def _right_candidates(spans: pl.DataFrame, listed: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Mark the candidates near a label's point: those of its scale, if any is. With no point, the scale decides."""
    group = spans["kind"].replace_strict(_GROUP_OF_KIND, default=-1).fill_null(-1).to_numpy()[:, None]
    apart, scale = _apart(listed, spans), np.where(listed["group"] <= REGION, listed["group"].astype(int), -1)
    is_near = (apart <= 2 * listed["radius"] + _REACH_M * ~listed["own"]) & real
    of_scale = (scale == group) & (is_near | ~(apart > _REACH_M * 3) & (group >= 0)) & real
    # Labellers call Puerto Rico and the Caribbean many things.
    of_scale |= is_near & (listed["group"] <= COUNTRY) & (group < 0)
    return np.where(of_scale.any(axis=1, keepdims=True), of_scale, is_near)


def _apart(listed: np.ndarray, points: pl.DataFrame) -> np.ndarray:
    """Metres from each span's point to each of its candidates. NaN where there is no point."""
    axes = on_sphere(points["lat"].to_numpy(), points["lon"].to_numpy())
    return np.sqrt(sum((listed[axis] - values[:, None]) ** 2 for axis, values in zip("xyz", axes, strict=True)))
