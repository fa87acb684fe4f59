"""Topics: parsing a list of words, phrases and prefixes with `&` and `-`, and finding the texts that mention it."""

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
_PLAIN_SIGNS = str.maketrans("＊＆－−–—“”", '*&----""')
_AND = re.compile(r'&(?=(?:[^"]*"[^"]*")*[^"]*$)')  # outside quotes
# What search engines and regular expressions take for an operator.
_OPERATOR = re.compile(
    r"""(?<!\S)(?:AND|OR|NOT|XOR|NEAR\S*)(?!\S)|(?<!\S)[-+!]|[|｜()（）\[\]{}<>=~^?\\&"]|\s\+|\w\+\w|\$$"""
    r"|[^\W\d]:\S|[^\W\d]\s*/\s*[^\W\d]|\.\*"
)
_BATCH = 100_000  # texts whose tokens are in memory at once


def parse_topic(lists: str | Iterable[str]) -> list[str]:
    """The distinct entries of comma-separated lists, in one spelling and order, so that equal topics are equal."""
    text = unicodedata.normalize("NFC", lists if isinstance(lists, str) else ",".join(lists)).translate(_PLAIN_SIGNS)
    entries = {_parse_entry(entry.strip()) for entry in re.split(_COMMAS, text) if entry.strip()}
    if all(entry.startswith("-") for entry in entries):
        raise PgentError(
            "The topic has no word to look for. Give words or phrases with commas between, as 'flood*, rain, -rainbow'."
        )
    return sorted(entries, key=lambda entry: (entry.startswith("-"), entry))


def _parse_entry(entry: str) -> str:
    terms = {_parse_term(term.strip(), entry) for term in _AND.split(entry.removeprefix("-"))}
    return "-" * entry.startswith("-") + " & ".join(sorted(terms))


def _parse_term(term: str, entry: str) -> str:
    """A word or phrase. In quotes it is taken as it stands, and it keeps them if it would else be refused."""
    quoted = re.fullmatch(r'"([^"]*)"(\*?)', term)
    if not term or (not quoted and _OPERATOR.search(term)):
        raise PgentError(
            f"The topic's entry {entry!r} has an operator that is unknown or out of place. A comma means or, & means "
            "and, and an entry that starts with - rules posts out, as in 'power & out*, flood*, -powerball'. "
            "To look for the very words, put them in double quotes."
        )
    words = " ".join(("".join(quoted.groups()) if quoted else term).strip().lstrip("#＃").lower().split())
    if "*" in words[:-1] or words.endswith(" *"):
        raise PgentError("In a topic, * can only end the last word of a phrase, as in 'flood*, heavy rain*'.")
    return f'"{words}"' if _OPERATOR.search(words) else words


def about_entries(authors: Mapping[str, int]) -> str:
    """How many authors each entry found."""
    return "; ".join(f"{entry}: {count:,} author{'s' * (count != 1)}" for entry, count in authors.items())


def match_topic(texts: pl.Series, topic: list[str]) -> dict[str, np.ndarray]:
    """For each entry, the texts that it counts. For one that starts with `-`, those that it rules out."""
    terms = {entry: [term.strip(' "') for term in _AND.split(entry.removeprefix("-"))] for entry in topic}
    has = _find_terms(texts, sorted({term for own in terms.values() for term in own}))
    found = {entry: np.logical_and.reduce([has[term] for term in own]) for entry, own in terms.items()}
    wanted, unwanted = (
        np.logical_or.reduce([found[entry] for entry in topic if entry.startswith("-") == sign], dtype=bool)
        for sign in (False, True)
    )
    return {entry: own & (wanted if entry.startswith("-") else ~unwanted) for entry, own in found.items()}


def _find_terms(texts: pl.Series, terms: list[str]) -> dict[str, np.ndarray]:
    """Which texts have each term's tokens in a row, or run together as in a hashtag."""
    from pgent_lib.text.tokens import tokenize  # loads Numba

    phrases = {term: tokenize(pl.Series([term.rstrip("*")])) for term in terms}
    if empty := [term for term, tokens in phrases.items() if not len(tokens.hashes)]:
        raise PgentError(f"The topic's entry {empty[0]!r} has no word in it. Links and punctuation are not matched.")
    batches = (tokenize(texts[first : first + _BATCH]) for first in range(0, max(len(texts), 1), _BATCH))
    found = [[_has(tokens, phrase, term.endswith("*")) for term, phrase in phrases.items()] for tokens in batches]
    return dict(zip(terms, np.hstack(found), strict=True))


def _has(tokens: "Tokens", phrase: "Tokens", is_prefix: bool) -> np.ndarray:
    from pgent_lib.text.tokens import MENTION, tokenize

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
        whole &= (tokens.kinds[ends] == MENTION) == (phrase.kinds[-1] == MENTION)
        found[text[whole]] = True
    return found


def _starting_with(tokens: "Tokens", phrase: "Tokens") -> np.ndarray:
    """Which tokens start with the phrase's last. Each distinct token is spelled once."""
    hashes = pl.Series(tokens.hashes)
    distinct = hashes.arg_unique().to_numpy()
    fits = tokens.texts(distinct).str.starts_with(phrase.texts([len(phrase.hashes) - 1]).item())
    return hashes.is_in(hashes.gather(distinct).filter(fits).implode()).to_numpy()
