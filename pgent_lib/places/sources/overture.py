"""The attributes of Overture Maps' places, roads, divisions, buildings and water. GeoJSON holds them as JSON text."""

import json
from typing import Any

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.osm_tags import MAIN_ROADS
from pgent_lib.places.sources.rows import categories_as_kinds

CREDIT = "Overture Maps Foundation"
# Only the theme of places has `confidence`. The others are made from OpenStreetMap, under its licence.
_WITH_OSM = f"© OpenStreetMap contributors (ODbL), {CREDIT}"
_CATEGORIES = ("categories", "taxonomy", "basic_category", "class", "subtype")


def is_overture(attributes: pl.DataFrame) -> bool:
    return "names" in attributes and not {"sources", "categories", "subtype", "taxonomy"}.isdisjoint(attributes.columns)


def describe_overture(attributes: pl.DataFrame) -> pl.DataFrame:
    try:
        return _describe(attributes)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise PgentError("its names or categories are not as Overture writes them. Download it again.") from None


def _describe(attributes: pl.DataFrame) -> pl.DataFrame:
    names = [_record(cell) for cell in attributes["names"].to_list()]
    categories = {
        column: pl.Series([_record(cell).get("primary") for cell in attributes[column].to_list()], dtype=pl.String)
        for column in _CATEGORIES
        if column in attributes
    }
    return pl.select(
        name=pl.Series([record.get("primary") for record in names], dtype=pl.String),
        other_names=pl.Series([_other_names(record) for record in names], dtype=pl.List(pl.String)),
        kind=pl.coalesce(*map(categories_as_kinds, categories.values()), pl.lit(None, pl.String)),
        major=categories["class"].is_in([*MAIN_ROADS, "river"]) if "class" in categories else False,
        source=pl.lit(CREDIT if "confidence" in attributes else _WITH_OSM),
    )


def _record(cell: Any) -> dict[str, Any]:
    if isinstance(cell, str):
        return json.loads(cell) if cell.startswith('{ "') or cell.startswith('{"') else {"primary": cell}
    return cell or {}


def _other_names(names: dict[str, Any]) -> list[str]:
    """`common` maps languages to names, which some writers store as a list of pairs."""
    common = names.get("common") or {}
    pairs = common.items() if isinstance(common, dict) else common
    translations = [pair["value"] if isinstance(pair, dict) else pair[1] for pair in pairs]
    return [*translations, *(rule["value"] for rule in names.get("rules") or ())]
