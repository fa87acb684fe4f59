"""Decode a post's text, app and profile location. No text is ever a reason to reject a row."""

import html
import re
from collections.abc import Callable

import polars as pl

from pgent_lib.reading.values import all_null, apply_where, as_text, is_true, nulls, on_distinct

_ENTITY = r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});"
_OTHER_ENTITY = r"&(?:[^agl ]|a[^m]|am[^p]|amp[^;]|[gl][^t]|[gl]t[^;])"
_SEPARATE_ACCENTS = r"[\u0300-\u036f\u1160-\u11ff\u3099\u309a]"
# R writes what its locale lacks as <U+2026>, or byte by byte, as <f0><U+009F><U+0098><U+0080>.
_R_BYTES = r"<[c-f][0-9a-f]>(?:<[89a-f][0-9a-f]>|<U\+00[89AB][0-9A-F]>){1,64}"
_R_ESCAPES = rf"{_R_BYTES}|<U\+D[89AB][0-9A-F]{{2}}><U\+D[C-F][0-9A-F]{{2}}>|<U\+(?:00[01][0-9A-F])?[0-9A-F]{{4}}>"
_BREAKS = r"<br\s*/?>|</(?:p|li|blockquote|pre|h\d)>(?:\s*</?(?:p|li|ul|ol|blockquote|pre|h\d)>)*"
_LONGEST_NAME = 200
MAX_TEXT_CHARS = 32_768  # the longest posts on X have 25,000


def fullest_text(cells: pl.DataFrame) -> pl.Series:
    """The longer of a row's two texts, as it is written."""
    text = _as_string(cells["text"])
    if all_null(cells["full_text"]):
        return text
    full_text = _as_string(cells["full_text"])
    return full_text.zip_with((full_text.str.len_bytes() >= text.str.len_bytes()), text)


def with_other_parts(text: pl.Series, cells: pl.DataFrame) -> pl.Series:
    """Put any content warning on a line before the text. A post with no other text has its title, then its body."""
    if all_null(cells["warning"]) and all_null(cells["title"]) and all_null(cells["body"]):
        return text
    title = _as_string(cells["title"])
    text = text.zip_with(text != "", title)
    parts = (
        as_text(cells["warning"]),
        text.replace("", None),
        as_text(cells["body"]).zip_with(text == title, nulls(cells)),
    )
    return pl.select(text=pl.concat_str(*parts, separator="\n", ignore_nulls=True)).to_series()


def parse_text(cells: pl.DataFrame) -> pl.Series:
    text = fullest_text(cells)
    if not all_null(cells["original_text"]):
        whole = text.str.extract(r"^(RT @\w+: )").fill_null("") + as_text(cells["original_text"])
        text = whole.zip_with((is_true(cells["repost"]) & whole.is_not_null()).fill_null(False), text)
    markup = cells["markup"].cast(pl.String)
    if not all_null(cells["flickr"]):
        cells = cells.with_columns(body=_without_tags(as_text(cells["body"])))
    is_html = (markup == "html") | cells["account"].is_not_null()  # Mastodon's statuses are HTML in a table too
    text = with_other_parts(apply_where(text, is_html, _without_tags), cells)
    text = apply_where(text, cells["twarc"].is_not_null(), lambda escaped: escaped.str.replace_all(r"\\[nr]", "\n"))
    text = apply_where(text, text.str.contains("<", literal=True) & markup.is_null(), _without_r_escapes)
    text = apply_where(text, text.str.contains("&", literal=True) & markup.ne_missing("plain"), _without_entities)
    text = apply_where(text, text.str.len_bytes() > text.str.len_chars(), _with_accents_joined)
    return apply_where(text, text.str.len_bytes() > MAX_TEXT_CHARS, lambda long: long.str.head(MAX_TEXT_CHARS))


def parse_app(cells: pl.Series) -> pl.Series:
    """The app's name. Twitter gives it as an HTML link."""
    return _name(cells, lambda apps: _without_entities(_without_tags(apps)))


def parse_profile(cells: pl.Series) -> pl.Series:
    return _name(cells, lambda places: _without_r_escapes(places.set(places.str.starts_with("{"), None)))


def _name(cells: pl.Series, clean: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if all_null(cells) or cells.dtype.is_nested():
        return nulls(cells)

    def parse(distinct: pl.DataFrame) -> pl.DataFrame:
        return as_text(clean(_as_string(distinct.to_series()))).str.head(_LONGEST_NAME).to_frame()

    return on_distinct(cells.to_frame(), parse).to_series()


def _as_string(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String, strict=False).fill_null("")


def _with_accents_joined(text: pl.Series) -> pl.Series:
    return apply_where(text, text.str.contains(_SEPARATE_ACCENTS), lambda separate: separate.str.normalize("NFC"))


def _without_tags(text: pl.Series) -> pl.Series:
    return text.str.replace_all(_BREAKS, "\n").str.replace_all("<[^>]*>", "").str.strip_chars("\n")


def _without_entities(text: pl.Series) -> pl.Series:
    """Decode HTML entities. Most texts have only Twitter's own three, which need not be searched for."""
    others = _found(text.filter(text.str.contains(_OTHER_ENTITY)), _ENTITY)
    return _replaced(text, {"&amp;", "&lt;", "&gt;", *others}, html.unescape)


def _without_r_escapes(text: pl.Series) -> pl.Series:
    return _replaced(text, _found(text, _R_ESCAPES), _from_r)


def _found(text: pl.Series, pattern: str) -> set[str]:
    return set(text.str.extract_all(pattern).explode().drop_nulls().unique())


def _replaced(text: pl.Series, escapes: set[str], meaning: Callable[[str], str]) -> pl.Series:
    """Replace escapes in one pass, so that &amp;lt; becomes &lt;."""
    found = sorted(escapes, key=len, reverse=True)
    return text.str.replace_many(found, list(map(meaning, found)), leftmost=True) if found else text


def _from_r(escapes: str) -> str:
    numbers = [int(number, 16) for number in re.findall(r"([0-9A-Fa-f]+)>", escapes)]
    try:
        text = "".join(map(chr, numbers)) if "U" in escapes[:2] else bytes(numbers).decode("utf-8", "surrogatepass")
    except ValueError:
        return escapes
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
