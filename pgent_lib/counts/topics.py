"""A topic is a list of words, phrases, hashtags and prefixes. A text mentions it if it has any of them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_lib.text.tokens import Tokens

_COMMAS = "[,;，、；،؛\n]"
_BATCH = 100_000  # texts whose tokens are in memory at once


def parse_topic(lists: str | Iterable[str]) -> list[str]:
    """The distinct entries of comma-separated lists, in lower case and in order, so that equal topics are equal."""
    text = unicodedata.normalize("NFC", lists if isinstance(lists, str) else ",".join(lists)).replace("＊", "*")
    # Entries become the names of columns, and Polars reads one that starts with ^ as a pattern.
    words = {" ".join(word.strip().strip('"“”').lstrip("#＃^").lower().split()) for word in re.split(_COMMAS, text)}
    if not (words := words - {""}):
        raise PgentError("The topic has no word in it. Give words or phrases with commas between, as 'flood*, rain'.")
    if any("*" in word[:-1] or word.endswith(" *") for word in words):
        raise PgentError("In a topic, * can only end the last word of an entry, as in 'flood*, heavy rain*'.")
    return sorted(words)


def about_entries(authors: Mapping[str, int]) -> str:
    """How many authors each entry found."""
    return "; ".join(f"{entry}: {count:,} author{'s' * (count != 1)}" for entry, count in authors.items())


def mentions(texts: pl.Series, topic: list[str]) -> pl.DataFrame:
    """For each entry, a column that tells which texts have its tokens in a row, or run together as in a hashtag."""
    from pgent_lib.text.tokens import tokenize  # loads Numba

    wanted = {entry: tokenize(pl.Series([entry.rstrip("*")])) for entry in topic}
    if empty := [entry for entry, tokens in wanted.items() if not len(tokens.hashes)]:
        raise PgentError(f"The topic's entry {empty[0]!r} has no word in it. Links and punctuation are not matched.")
    batches = (tokenize(texts[first : first + _BATCH]) for first in range(0, max(len(texts), 1), _BATCH))
    return pl.concat(
        pl.DataFrame({entry: _has(tokens, phrase, entry.endswith("*")) for entry, phrase in wanted.items()})
        for tokens in batches
    )


def _has(tokens: "Tokens", phrase: "Tokens", is_prefix: bool) -> np.ndarray:
    from pgent_lib.text.tokens import HANDLE, tokenize

    spellings = phrase.texts(np.arange(len(phrase.hashes))).to_list()
    together = tokenize(pl.Series(["".join(spellings)]))
    found = np.zeros(len(tokens.starts) - 1, bool)
    for form in (phrase, together) if 1 <= len(together.hashes) < len(phrase.hashes) else (phrase,):
        size = len(form.hashes)
        ends = np.flatnonzero(_starting_with(tokens, form) if is_prefix else tokens.hashes == form.hashes[-1])
        text = np.searchsorted(tokens.starts, ends, "right") - 1
        whole = ends - size + 1 >= tokens.starts[text]
        for back in range(1, size):
            whole &= tokens.hashes[(ends - back).clip(0)] == form.hashes[-1 - back]
        # A handle is somebody's name, and counts only where the entry is a handle too.
        whole &= (tokens.kinds[ends] == HANDLE) == (phrase.kinds[-1] == HANDLE)
        found[text[whole]] = True
    return found


def _starting_with(tokens: "Tokens", phrase: "Tokens") -> np.ndarray:
    """Which tokens start with the phrase's last. Each distinct token is spelled once."""
    hashes = pl.Series(tokens.hashes)
    distinct = hashes.arg_unique().to_numpy()
    fits = tokens.texts(distinct).str.starts_with(phrase.texts([len(phrase.hashes) - 1]).item())
    return hashes.is_in(hashes.gather(distinct).filter(fits).implode()).to_numpy()
