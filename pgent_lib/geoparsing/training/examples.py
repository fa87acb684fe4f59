"""Training examples for the geoparser: a labelled collection's spans and candidates, judged by its labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, distance_m, on_sphere
from pgent_lib.geoparsing.features import Features
from pgent_lib.geoparsing.gazetteer_index import CONTINENT, COUNTRY, REGION
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.geoparsing.region import find_region
from pgent_lib.geoparsing.spans import SHORTLIST, Spans
from pgent_lib.geoparsing.training.made_up_posts import LABELS, LANGUAGES, make_posts, town_names
from pgent_lib.geoparsing.weights import Weights
from pgent_lib.learning.network import Examples
from pgent_lib.places.gazetteer import read_places

_GROUP_OF_KIND = {"continent": CONTINENT, "country": COUNTRY, "region": REGION, "state": REGION}
_REACH_M = 130_000  # a label's point may lie this far beyond the place that it means
_RIGHT_WITHIN_M = {"town": 161_000, "region": 500_000, "country": 1_500_000, "continent": 5_000_000}
_SLACK = 2  # characters by which a span may miss its label, as in "Haiti" for "Haitis"
_FAMOUS_PRIOR, _EVERYDAY_RARITY, _RARE, _CLEAR_OUTER = 1.5, 1.2, 3.3, 4


class Collection(NamedTuple):
    """`labels` has the `row`, `start` and `end` of each name in the texts, and its `kind`, `lat` and `lon` if known."""

    texts: pl.Series
    labels: pl.DataFrame
    region: Sequence[str] = ()
    places: pl.DataFrame | None = None
    profiles: bool = False
    geotags: pl.DataFrame | None = None  # `lat` and `lon` by text
    labeller: Literal["people", "model", "generator"] = "people"


class Lesson(NamedTuple):
    """What one collection teaches the recogniser and the resolver."""

    labeller: str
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
    return Collection(
        posts["text"],
        pl.concat([LABELS.to_frame(), labels], how="diagonal_relaxed").select(LABELS.names()).cast(LABELS),
        find_region(posts if "user_id" in posts else posts.with_columns(user_id=None)),
        read_places(files[2]) if files[2].is_file() else None,
        geotags=posts["lat", "lon"] if "lat" in posts else None,
        labeller="model" if "model" in truth else "people",
    )


def versions(collection: Collection) -> Iterator[Collection]:
    """Yield a collection as it is, with other towns' names, and parts of it with no region, gazetteer or capitals."""
    yield collection
    yield from (_with_other_towns(collection, region) for region in (collection.region, ()))
    texts, lower = collection.texts, collection.texts.str.to_lowercase()
    lower = lower.zip_with(lower.str.len_chars() == texts.str.len_chars(), texts)
    for spelled, step, region in ((texts, 2, ()), (lower, 6, collection.region), (lower, 7, ())):
        some = spelled.set(pl.Series(np.arange(len(texts)) % step != 1), "")
        yield collection._replace(texts=some, region=region, places=None, geotags=None)


def _with_other_towns(collection: Collection, region: Sequence[str]) -> Collection:
    """Swap a name in some texts for a random town's, so that the words around it must tell a Ferguson from a person."""
    name = pl.lit(collection.texts).gather("row").str.slice("start", pl.col("end") - pl.col("start"))
    swapped = collection.labels.filter(
        name.str.contains(r"^\p{Lu}\p{Ll}+$"), pl.col("kind").fill_null("town") != "country"
    )
    swapped = swapped.sample(fraction=1, shuffle=True, seed=len(region)).unique(
        "row", keep="first", maintain_order=True
    )
    swapped = swapped.head(len(collection.texts) // (4 if collection.labeller == "people" else 15))
    towns = town_names(len(swapped), region, seed=len(collection.texts) + len(region))
    swaps = towns.with_columns(row=swapped["row"], low=swapped["start"], high=swapped["end"])
    text, growth = (
        pl.lit(collection.texts).gather("row"),
        pl.col("name").str.len_chars() - pl.col("high") + pl.col("low"),
    )
    texts = swaps.select(pl.concat_str(text.str.head("low"), "name", text.str.slice("high"))).to_series()
    # The other labels stay, without their points, which may no longer fit.
    is_swapped, is_later = pl.col("start") == pl.col("low"), pl.col("start") > pl.col("low")
    labels = (
        collection.labels.select("row", "start", "end")
        .join(swaps.with_row_index("text"), "row")
        .select(
            pl.when(is_swapped).then(pl.col("kind", "lat", "lon")),
            row="text",
            start=pl.col("start") + growth * is_later,
            end=pl.col("end") + growth * (is_later | is_swapped),
        )
    )
    return Collection(texts, labels.select(LABELS.names()).cast(LABELS), region, labeller=collection.labeller)


def made_up_collections(size: int) -> Iterator[Collection]:
    for code in LANGUAGES:
        for seed in range(36 if code == "en" else 12 if LANGUAGES[code].affixes else 6):
            yield Collection(*make_posts(code, size, seed), labeller="generator")


def lesson(collection: Collection) -> Lesson:
    parser = Geoparser(collection.region, collection.places)
    found, features = parser.describe_spans(collection.texts, collection.profiles)
    if collection.labeller == "model":  # half of its examples say so, so that its habits count for less than people's
        features["model_labelled"] = found.spans["row"] % 4 < 2
    spans = _labelled_spans(found, features, collection)
    listed, real = parser.gazetteer.places.take(found.shortlists["place"]), found.shortlists["entry"] >= 0
    right, is_name = _right_candidates(spans, listed, real), spans["is_name"].to_numpy().copy()
    is_name[spans["is_part"].to_numpy() & right.any(axis=1)] = 1  # Dallas, in a label "Dallas convention center"
    if collection.geotags is not None:  # a post that names a place where it was written means that place
        is_there = (_apart(listed, collection.geotags[found.spans["row"]]) <= HIT_M) & listed["own"] & real
        is_meant = is_there.any(axis=1) & (found.spans["plausibility"] > 1) & (found.spans["outer"] == 0)
        is_name[is_meant], right[is_meant] = 1, is_there[is_meant]
    # A label's point that is far from a well-known place of exactly that name is more often wrong than the place.
    is_doubtful = (features["score"] > 8) & spans["kind"].is_not_null().to_numpy() & (collection.labeller == "people")
    right[:, SHORTLIST] = spans["lat"].is_not_null().to_numpy() & ~right.any(axis=1) & ~is_doubtful
    real[:, SHORTLIST] = True
    right[(features["parent_next"] > 0.5) & ~right[:, 0]] = False  # and so is one that ignores the state after a name

    judged = np.flatnonzero(~np.isnan(is_name))
    if collection.labeller == "generator" and not collection.profiles:  # real posts teach English
        judged = judged[(features["english"][judged] < 0.6) | (features["child_before"][judged] > 0)]
    is_located = (is_name == 1) | spans["is_part"].to_numpy() & (features["plausibility"] > 0)
    named = np.flatnonzero(is_located & right.any(axis=1) & features["known"])
    of_spans, hits = {name: values[judged] for name, values in features.items()}, is_name[judged, None] == 1
    of_candidates = parser.describe_candidates(found, features, named)
    return Lesson(
        collection.labeller,
        [*of_spans],
        _examples(of_spans, hits, np.ones_like(hits)),
        [*of_candidates],
        _examples(of_candidates, right[named], real[named]),
    )


def judge(weights: Weights, collection: Collection) -> pl.DataFrame:
    """Return each placed mention's `confidence`, and whether it is `right`, in the texts whose labels have points."""
    parser = Geoparser(collection.region, collection.places)
    parser.weights, labels = weights, collection.labels.filter(pl.col("lat").is_not_null().all().over("row"))
    found = parser.find(collection.texts).drop_nulls("lat").cast({"row": pl.Int64}).with_row_index("mention")
    pairs = found.join(labels, "row", suffix="_label")
    overlaps = (pl.col("start") < pl.col("end_label")) & (pl.col("start_label") < pl.col("end"))
    reach = pl.col("kind").replace_strict(_RIGHT_WITHIN_M, default=_RIGHT_WITHIN_M["town"])
    is_near = distance_m(*map(pl.col, ("lat", "lon", "lat_label", "lon_label"))) <= reach
    text = pl.lit(collection.texts).gather("row")
    in_hashtag = text.str.head("start").str.contains(r"#\w+$") | text.str.slice(pl.col("end"), 1).str.contains(r"\w")
    judged = (
        pairs.with_columns(in_hashtag=in_hashtag)
        .group_by("mention")
        .agg(pl.first("confidence", "in_hashtag"), labelled=overlaps.any(), right=(overlaps & is_near).any())
    )
    return judged.filter(pl.col("labelled") | ~pl.col("in_hashtag")).sort("mention").select("confidence", "right")


def _examples(features: Features, hits: np.ndarray, real: np.ndarray) -> Examples:
    values = np.array([np.broadcast_to(column, hits.T.shape) for column in features.values()], np.float16)
    return Examples(np.ascontiguousarray(np.moveaxis(values, -1, 0)), np.zeros((len(hits), 0), np.float32), hits, real)


def _labelled_spans(found: Spans, features: Features, collection: Collection) -> pl.DataFrame:
    """Return, for each span, the label that it overlaps, and `is_name`: 1, 0, or NaN where the labels cannot tell."""
    row, written = found.spans["row"].astype(np.int64), np.ascontiguousarray(found.spans["written"])
    offsets = {
        name: found.tokens.code_points(row, found.spans[edge]) for name, edge in (("low", "start"), ("high", "stop"))
    }
    spans = pl.DataFrame(features | offsets | {"row": row, "written": written}).with_row_index("span")
    low, high, known = pl.col("low"), pl.col("high"), pl.col("known")
    pairs = spans.join(collection.labels.with_row_index("label"), "row")
    pairs = pairs.filter(low < pl.col("end"), pl.col("start") < high)
    # A label goes to the span that fits it. If no known one does, a telling part of it may be a name too.
    miss = (low - pl.col("start")).abs() + (high - pl.col("end")).abs()
    closest = miss.filter(known).min().over("label").fill_null(999)
    fits = (miss <= _SLACK) & pl.when(known).then(miss == closest).otherwise(closest > _SLACK)
    is_generic = pl.col("one_word") & (pl.col("long_word_last") | pl.col("wide_word_last") | (pl.col("rarity") < 2))
    is_part = ~fits & (closest > _SLACK) & ~is_generic & (known | (miss.min().over("label") > _SLACK))
    pairs = pairs.sort("span", miss, "label").select(
        *("span", "lat", "lon"),
        kind=pl.when(fits).then("kind"),
        is_part=is_part,
        is_name=pl.when(fits | ~is_part).then(fits),
        is_labelled=True,
    )
    spans = spans.join(pairs.unique("span", keep="first"), "span", "left", maintain_order="left")

    # Labellers pass over names in hashtags, so those are taken to be what the same words usually are elsewhere.
    labelled = pl.when("is_labelled").then("is_name").otherwise(False)
    usually = labelled.filter(~pl.col("hashtag")).mean().over("written")
    is_unsaid = pl.col("part_of_hashtag") & ~labelled.fill_null(False)
    guessed = pl.when((pl.col("outer") > _CLEAR_OUTER) | (usually <= 0.2)).then(False).when(usually >= 0.6).then(True)
    is_name = pl.when(is_unsaid).then(guessed).otherwise(labelled)
    is_famous = pl.col("is_country") | (pl.col("prior") > _FAMOUS_PRIOR) & (pl.col("rarity") > _EVERYDAY_RARITY)
    is_own = pl.col("own") & (pl.col("part") == 0) & (pl.col("rarity") > _RARE - pl.col("is_neighbourhood"))
    # The generator's random words include famous places. A model calls most venues firms, and knows few districts.
    blind_spot = {"people": pl.lit(False), "generator": is_famous, "model": is_own}[collection.labeller]
    is_name = pl.when(pl.col("is_labelled").is_not_null() | ~blind_spot).then(is_name)
    return spans.select("kind", "lat", "lon", pl.col("is_part").fill_null(False), is_name=is_name.cast(pl.Float64))


def _right_candidates(spans: pl.DataFrame, listed: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Mark the candidates near a label's point: those of its scale, if any is. With no point, the scale decides."""
    group = spans["kind"].replace_strict(_GROUP_OF_KIND, default=-1).fill_null(-1).to_numpy()[:, None]
    apart, scale = _apart(listed, spans), np.where(listed["group"] <= REGION, listed["group"].astype(int), -1)
    is_near = (apart <= 2 * listed["radius"] + _REACH_M * ~listed["own"]) & real
    of_scale = (scale == group) & (is_near | ~(apart > 3 * _REACH_M) & (group >= 0)) & real
    of_scale |= is_near & (listed["group"] <= COUNTRY) & (group < 0)  # labellers call Puerto Rico many things
    return np.where(of_scale.any(axis=1, keepdims=True), of_scale, is_near)


def _apart(listed: np.ndarray, points: pl.DataFrame) -> np.ndarray:
    """Metres from each span's point to each of its candidates. NaN where there is no point."""
    axes = on_sphere(points["lat"].to_numpy(), points["lon"].to_numpy())
    return np.sqrt(sum((listed[axis] - values[:, None]) ** 2 for axis, values in zip("xyz", axes, strict=True)))
