"""Post text as its author typed it. No text is ever a reason to reject a row."""

import html

import polars as pl

from pgent_lib.reading.limits import MAX_TEXT_CHARS
from pgent_lib.reading.values.parsed import as_text, is_absent, mend, on_distinct

_ENTITY = r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});"
_SEPARATE_ACCENTS = r"[\u0300-\u036f\u1160-\u11ff\u3099\u309a]"


def parse_text(cells: pl.DataFrame) -> pl.Series:
    text = _as_string(cells["text"])
    if not is_absent(cells["full_text"]):
        full_text = _as_string(cells["full_text"])
        text = full_text.zip_with((full_text.str.len_bytes() >= text.str.len_bytes()), text)
    markup = cells["markup"].cast(pl.String)
    text = mend(text, markup == "html", _without_tags)
    text = mend(text, cells["twarc"].is_not_null(), lambda escaped: escaped.str.replace_all(r"\\[nr]", "\n"))
    text = mend(text, text.str.contains("&", literal=True) & markup.ne_missing("plain"), _without_entities)
    text = mend(text, text.str.len_bytes() > text.str.len_chars(), _with_accents_joined)
    return mend(text, text.str.len_bytes() > MAX_TEXT_CHARS, lambda long: long.str.head(MAX_TEXT_CHARS))


def parse_app(cells: pl.Series) -> pl.Series:
    """Twitter gives the app as a link."""
    return on_distinct(cells, lambda apps: as_text(_without_entities(_without_tags(as_text(apps)))).to_frame("app"))[
        "app"
    ]


def _as_string(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String, strict=False).fill_null("")


def _with_accents_joined(text: pl.Series) -> pl.Series:
    return mend(text, text.str.contains(_SEPARATE_ACCENTS), lambda separate: separate.str.normalize("NFC"))


def _without_tags(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"<br\s*/?>|</p>\s*<p>", "\n").str.replace_all("<[^>]*>", "")


def _without_entities(text: pl.Series) -> pl.Series:
    """In one pass, so that &amp;lt; becomes &lt;."""
    entities = text.str.extract_all(_ENTITY).explode().drop_nulls().unique().to_list()
    return text.str.replace_many({entity: html.unescape(entity) for entity in entities}) if entities else text
