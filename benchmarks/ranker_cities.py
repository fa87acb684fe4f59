"""Test cities for the ranker's scripts."""

import re
import zlib
from pathlib import Path

import polars as pl

from pgent_lib.area import complete_city
from pgent_lib.posts import geotagged, prepare_posts
from pgent_lib.settings import CitySettings, Settings


def read_city(folder: Path) -> tuple[pl.DataFrame, Settings]:
    zone = (folder / "timezone").read_text().strip()
    posts = prepare_posts(pl.read_parquet(folder / "posts.parquet"), zone)
    return posts, Settings(city=complete_city(CitySettings(timezone=zone), geotagged(posts)))


def without_spaces(texts: pl.Series) -> pl.Series:
    """A stand-in for Chinese: each word becomes one to three Han characters, which many words share, with no spaces."""

    def respell(match: re.Match) -> str:
        if not match["word"]:
            return match[0]
        word = match["word"].lower()
        draws = (zlib.crc32(f"{word}{'.' * i}".encode()) / 2**32 for i in range(min(len(word) // 3 + 1, 3)))
        return "".join(chr(0x4E00 + int(3000**draw)) for draw in draws)

    pattern = re.compile(r"https?://\S+ ?|@\w+ ?|[#@ ]*(?P<word>\w+) *")
    return pl.Series([pattern.sub(respell, text) for text in texts])
