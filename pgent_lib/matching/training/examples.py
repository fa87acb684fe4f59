"""What the network learns from: hidden geotags that went through the real stages.

The rounds also thin the archive and respell the text without spaces, and small generated towns join them, so that the
weights suit archives and scripts unlike the given ones.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.posts import geotagged, inside
from pgent_lib.matching.hiding import hide_geotags, lots
from pgent_lib.matching.ranker.layout import Layout
from pgent_lib.matching.ranker.rehearsal import POSTS_PER_AUTHOR, make_trials
from pgent_lib.matching.training.cities import City
from pgent_lib.matching.training.towns import make_town

POSTS_PER_ROUND, POSTS_PER_TOWN = 4000, 100


class Examples(NamedTuple):
    """The post is the first axis. They hold no word, place or id, and `np.savez` keeps them between fits."""

    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


def city_examples(city: City, layout: Layout, rounds: int) -> list[Examples]:
    return [_round(city, layout, turn, POSTS_PER_ROUND) for turn in range(rounds)]


def town_examples(layout: Layout, towns: int) -> list[Examples]:
    return [_round(make_town(seed), layout, seed, POSTS_PER_TOWN) for seed in range(towns)]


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


def _round(city: City, layout: Layout, turn: int, size: int) -> Examples:
    salt, geotags = f"fit {turn}", geotagged(city.posts).filter(inside(city.settings.city.area))
    if turn % 6 == 3:
        geotags = geotags.with_columns(text=without_spaces(geotags["text"]))
    if turn % 6 == 4:  # few geotags, and most authors never give one
        kept, hidden = hide_geotags(geotags, salt, authors=0.6, author_days=0.6)
    elif turn % 6 == 5:  # authors who geotag some posts of a day and not others
        by_post = hide_geotags(geotags.with_columns(user_id="post_id", owner="user_id"), salt, author_days=0)
        kept, hidden = (part.with_columns(user_id="owner") for part in by_post)
    else:
        kept, hidden = hide_geotags(geotags, salt)
    hidden = hidden.with_columns(**{lot: lots(hidden["post_id"], salt + lot) for lot in ("order", "draw")})
    eligible = pl.col("order").rank().over("user_id") <= POSTS_PER_AUTHOR
    hidden = hidden.with_columns(wanted=eligible & (pl.col("draw") * eligible.sum() < size))
    trials = make_trials(hidden, kept, city.places, city.settings, layout)
    return Examples(*(np.moveaxis(array, -1, 0) for array in trials[1:]))
