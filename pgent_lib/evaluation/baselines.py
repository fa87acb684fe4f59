"""Baseline geolocation methods for the matchers to beat. Each knows the geotags of the days before the post."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.core.geometry import HIT_M, squared_apart, with_metres
from pgent_lib.core.kernels import kernel
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.evaluation.holdout import SALT, Holdout
from pgent_lib.events.keywords import smoothed_idf
from pgent_lib.matching.holdout import hash_uniform
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import tokenize
from pgent_lib.text.vocabulary import hash_spans

CELL_M = 500
MAX_ARCHIVE = 300_000
MAX_TERM_SHARE = 0.1  # commoner terms say nothing about a place
VOTERS = 10
OWN_VOTE = 0.1  # the weight of one of the author's own geotags; a post with the same text weighs 1
DOUBT = 0.3  # added to the sum of the votes, so that a lone weak vote is not a sure one
_CHUNK = 250


class Day(NamedTuple):
    """Some test posts of one day and the archive before it, each with its TF-IDF vectors."""

    test_posts: pl.DataFrame
    test_terms: sparse.csr_array
    archive: pl.DataFrame
    archive_terms: sparse.csr_array


def guess_with_baselines(holdout: Holdout, settings: Settings) -> dict[str, pl.DataFrame]:
    """Each baseline's guesses: post_id, lat, lon and confidence."""
    day = (slot_number() // SLOTS_PER_DAY).alias("day")
    cell = pl.struct(pl.col("x", "y") // CELL_M).rank("dense").cast(pl.Int64) - 1
    archive = with_metres(holdout.geotags.filter(inside(settings.city.area)).tail(MAX_ARCHIVE), settings.city.area)
    archive = archive.with_columns(day, cell=cell).with_row_index("voter")
    test_posts = holdout.test_posts.select("post_id", "user_id", "text", day)
    archive_terms, test_terms = _vectorise(archive["text"], test_posts["text"])

    none = pl.DataFrame(schema={"post_id": pl.String} | dict.fromkeys(["lat", "lon", "confidence"], pl.Float64))
    guesses = {baseline: [none] for baseline in (grid, random_cell, busiest_place, usual_place, neighbour_vote)}
    for number in test_posts["day"].unique().sort():
        asked, known = np.flatnonzero(test_posts["day"] == number), int((archive["day"] < number).sum())
        today = Day(test_posts[asked], test_terms[asked], archive[:known], archive_terms[:known])
        for baseline in guesses if known else ():
            guesses[baseline].append(baseline(today).select(none.columns).cast(none.schema))
    return {baseline.__name__: pl.concat(days) for baseline, days in guesses.items()}


def grid(day: Day) -> pl.DataFrame:
    """The cell whose posts, taken as one text, are most like the post."""
    cells, cell = _cells(day.archive), np.unique(day.archive["cell"].to_numpy(), return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell)))))
    best, cosine = _most_similar(day.test_terms, _unit_rows(members @ day.archive_terms), 1)
    guesses = day.test_posts.hstack(cells[best[:, 0]]).with_columns(confidence=cosine[:, 0].clip(max=1))
    return guesses.filter(pl.col("confidence") > 0)


def random_cell(day: Day) -> pl.DataFrame:
    cells = _cells(day.archive)
    drawn = (hash_uniform(day.test_posts["post_id"], f"{SALT} cell") * len(cells)).astype(np.int64)
    return day.test_posts.hstack(cells[drawn]).with_columns(confidence=1 / len(cells))


def busiest_place(day: Day) -> pl.DataFrame:
    cells = _cells(day.archive).with_columns(confidence=pl.col("authors") / pl.col("authors").sum())
    return day.test_posts.join(cells.sort("authors", "cell").tail(1), how="cross")


def usual_place(day: Day) -> pl.DataFrame:
    """The cell in which the author geotagged most. Strangers get no answer."""
    own = day.archive.join(day.test_posts, on="user_id", how="semi")
    usual = (
        own.group_by("user_id", "cell")
        .agg(pl.col("lat", "lon").median(), posts=pl.len())
        .with_columns(confidence=pl.col("posts") / (pl.col("posts").sum().over("user_id") + 1))
        .sort("posts", "cell")
        .unique("user_id", keep="last")
    )
    return day.test_posts.join(usual, on="user_id")


def neighbour_vote(day: Day) -> pl.DataFrame:
    """The most similar posts and the author's latest geotags vote. The voter with most support nearby wins."""
    similar, cosine = _most_similar(day.test_terms, day.archive_terms, VOTERS)
    by_text = pl.select(
        post_id=day.test_posts["post_id"].gather(np.arange(len(similar)).repeat(VOTERS)),
        voter=similar.ravel().astype(np.uint32),
        vote=cosine.ravel().astype(np.float64) ** 2,
    )
    latest = day.archive.join(day.test_posts, on="user_id", how="semi").sort("voter").group_by("user_id").tail(VOTERS)
    by_author = day.test_posts.join(latest.select("user_id", "voter"), on="user_id")
    votes = pl.concat([by_text, by_author.select("post_id", "voter", vote=OWN_VOTE)]).filter(pl.col("vote") > 0)
    # Whole millionths add up to the same sum in any order.
    votes = votes.with_columns((pl.col("vote") * 1e6).cast(pl.Int64))
    votes = votes.hstack(day.archive.select("lat", "lon", "x", "y")[votes["voter"]]).with_row_index()
    near = squared_apart() <= HIT_M**2
    support = pl.col("vote_right")
    return (
        votes.join(votes, on="post_id")
        .group_by("index")
        .agg(
            pl.col("post_id", "voter", "lat", "lon").first(),
            confidence=support.filter(near).sum() / (support.sum() + DOUBT * 1e6),
        )
        .sort("confidence", "voter")
        .unique("post_id", keep="last")
    )


def _cells(archive: pl.DataFrame) -> pl.DataFrame:
    middle = pl.col("lat", "lon").median()
    return archive.group_by("cell").agg(middle, authors=pl.col("user_id").n_unique()).sort("cell")


def _vectorise(archive: pl.Series, test_posts: pl.Series) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Unit TF-IDF vectors of words and word pairs. The IDF comes from the whole archive, later days included."""
    tokens = tokenize(pl.concat([archive, test_posts]))
    text = np.arange(len(tokens.starts) - 1).repeat(np.diff(tokens.starts))
    pairs = np.flatnonzero(~tokens.breaks) - 1
    hashes = np.append(tokens.hashes, hash_spans(tokens.hashes, tokens.sizes, pairs, np.full_like(pairs, 2)))
    vocabulary, term = np.unique(hashes, return_inverse=True)
    shape = (len(archive) + len(test_posts), len(vocabulary))
    counts = sparse.csr_array((np.ones(len(term), np.float32), (np.append(text, text[pairs]), term)), shape)
    having = np.bincount(counts[: len(archive)].indices, minlength=len(vocabulary))
    useful = np.flatnonzero((having >= 2) & (having <= max(MAX_TERM_SHARE * len(archive), 2)))
    idf = 1 + smoothed_idf(len(archive), having[useful])
    vectors = _unit_rows(sparse.csr_array(counts[:, useful] * idf.astype(np.float32)))
    return vectors[: len(archive)], vectors[len(archive) :]


def _unit_rows(vectors: sparse.csr_array) -> sparse.csr_array:
    vectors.data /= np.sqrt(vectors.power(2).sum(axis=1)).repeat(np.diff(vectors.indptr))
    return vectors


def _most_similar(queries: sparse.csr_array, items: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the items with the highest cosines, and those cosines, which are 0 where there are too few."""
    best, cosines = np.zeros((queries.shape[0], count), np.int64), np.zeros((queries.shape[0], count), np.float32)
    by_term = items.T.tocsr()
    for first in range(0, len(best), _CHUNK):
        chunk = slice(first, first + _CHUNK)
        product = queries[chunk] @ by_term
        _keep_highest(product.indptr, product.indices, product.data, best[chunk], cosines[chunk])
    return best, cosines


@kernel
def _keep_highest(
    starts: np.ndarray, items: np.ndarray, values: np.ndarray, best: np.ndarray, highest: np.ndarray
) -> None:
    for row in range(len(best)):
        lowest = 0
        for entry in range(starts[row], starts[row + 1]):
            if values[entry] > highest[row, lowest]:
                best[row, lowest], highest[row, lowest] = items[entry], values[entry]
                lowest = highest[row].argmin()
