"""What the network learns from: hidden geotags that went through the real stages.

The rounds also thin the archive and respell the text without spaces, and small generated towns join them, so that the
weights suit archives and scripts unlike the given ones.
"""

import re
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.matching.hiding import hide_geotags, lots
from pgent_lib.matching.ranker.rehearsal import POSTS_PER_AUTHOR, make_trials
from pgent_lib.matching.ranker.weights import Weights
from pgent_lib.matching.training.cities import City
from pgent_lib.matching.training.towns import make_town

POSTS_PER_ROUND, POSTS_PER_TOWN = 4000, 100
_DISTRICT_DEGREES = 0.005, 0.08  # the side of the smallest and of the largest


class Examples(NamedTuple):
    """The post is the first axis. They hold no word, place or id, and `np.savez` keeps them between fits."""

    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


class Archive(NamedTuple):
    """The kind of archive that a round makes of a city."""

    strangers: float = 0.15  # the share of authors who never geotag
    days_off: float = 0.15  # the share of the others' days without a geotag
    most_places: int | None = None  # of the gazetteer
    respell: Callable[[pl.Series], pl.Series] | None = None
    by_post: bool = False  # authors geotag some posts of a day and not others


def city_examples(city: City, weights: Weights, rounds: int) -> list[Examples]:
    return [_round(city, weights, turn, ARCHIVES[turn % len(ARCHIVES)], POSTS_PER_ROUND) for turn in range(rounds)]


def town_examples(weights: Weights, towns: int) -> list[Examples]:
    kinds = [archive for archive in ARCHIVES if archive.strangers < 0.99]
    return [_round(make_town(seed), weights, seed, kinds[seed % len(kinds)], POSTS_PER_TOWN) for seed in range(towns)]


def join(rounds: Iterable[Examples]) -> Examples:
    return Examples(*(np.ascontiguousarray(np.concatenate(parts)) for parts in zip(*rounds, strict=True)))


def without_spaces(texts: pl.Series) -> pl.Series:
    """A stand-in for Chinese: each word becomes one to three Han characters, which many words share, with no spaces."""

    def respell(match: re.Match) -> str:
        if not match["word"]:
            return match[0]
        word = match["word"].lower()
        draws = (zlib.crc32(f"{word}{'.' * i}".encode()) / 2**32 for i in range(min(len(word) // 3 + 1, 3)))
        return "".join(chr(0x4E00 + int(3000**draw)) for draw in draws)

    pattern = re.compile(r"https?://\S+ ?|@\w+ ?|[#@ ]*(?P<word>\w+) *")
    return pl.Series([pattern.sub(respell, text) for text in texts], dtype=pl.String)


def without_case(texts: pl.Series) -> pl.Series:
    """A stand-in for Arabic, Hindi and other scripts that have no capitals."""
    return texts.str.to_lowercase()


ARCHIVES = (
    Archive(),
    Archive(strangers=0.95, days_off=0),
    Archive(strangers=1),
    Archive(most_places=0),
    Archive(respell=without_spaces),
    Archive(strangers=0.95, days_off=0.5, most_places=0),
    Archive(by_post=True),
    Archive(strangers=0.6, days_off=0.6),
    Archive(strangers=0.85, respell=without_case),
    Archive(most_places=0, by_post=True),
    Archive(strangers=0.98, days_off=0),
    Archive(strangers=1, most_places=300),
    Archive(strangers=0.99, respell=without_spaces),
    Archive(strangers=0.95, most_places=1500),
)


def remade(city: City, archive: Archive, seed: int = 0) -> City:
    """The city with that archive's gazetteer and spelling."""
    geotags, places, settings = city
    if places is not None and archive.most_places is not None:
        places = places.sample(min(archive.most_places, len(places)), seed=seed)
    if archive.respell:
        geotags = geotags.with_columns(text=archive.respell(geotags["text"]))
        places = None if places is None else places.with_columns(name=archive.respell(places["name"]))
    return City(geotags, places, settings)


def _round(city: City, weights: Weights, turn: int, archive: Archive, size: int) -> Examples:
    salt, (geotags, places, settings) = f"fit {turn}", remade(city, archive, turn)
    if archive.by_post:
        parts = hide_geotags(geotags.with_columns(user_id="post_id", owner="user_id"), salt, author_days=0)
        kept, hidden = (part.with_columns(user_id="owner") for part in parts)
    else:
        kept, hidden = hide_geotags(geotags, salt, authors=archive.strangers, author_days=archive.days_off)
    hidden = hidden.with_columns(**{lot: lots(hidden["post_id"], salt + lot) for lot in ("order", "draw")})
    eligible = pl.col("order").rank().over("user_id") <= POSTS_PER_AUTHOR
    hidden = hidden.with_columns(wanted=eligible & (pl.col("draw") * eligible.sum() < size))
    hidden = _with_district_tags(hidden, salt) if turn % 5 == 1 else hidden
    trials = make_trials(hidden, kept, places, settings, weights)
    return Examples(*(np.moveaxis(array, -1, 0) for array in trials[1:]))


def _with_district_tags(hidden: pl.DataFrame, salt: str) -> pl.DataFrame:
    """Some authors tag some posts with a box of any district's size that holds the true position."""
    size, shape, *where, chosen = (lots(hidden["post_id"], salt + " tag", number) for number in range(7))
    lat, lon = hidden["true_lat"].to_numpy(), hidden["true_lon"].to_numpy()
    side = _DISTRICT_DEGREES[0] * (_DISTRICT_DEGREES[1] / _DISTRICT_DEGREES[0]) ** size**1.5
    height, width = side * (0.7 + 0.6 * shape), side * (1.3 - 0.6 * shape) / np.cos(np.radians(lat))
    # The corners of a district's box are mostly outside the district.
    west, south = lon - width * (0.7 * where[0] + 0.3 * where[1]), lat - height * (0.7 * where[2] + 0.3 * where[3])
    tagged = pl.Series(chosen < 2 * lots(hidden["user_id"], salt + " tag") - 0.6)
    edges = {"tag_west": west, "tag_south": south, "tag_east": west + width, "tag_north": south + height}
    return hidden.with_columns(
        *(pl.when(tagged).then(pl.Series(edge, dtype=pl.Float32)).alias(name) for name, edge in edges.items()),
        tag_kind=pl.when(tagged).then(pl.lit("district")),
    )
