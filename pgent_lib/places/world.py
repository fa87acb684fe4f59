"""The built-in gazetteer of the world, and the names of its countries and regions as written after `--region`.

`world_sources` builds the file. docs/places.md describes its columns.
"""

import difflib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.settings import WORLD_FILE

PATH = WORLD_FILE
FORMAT = 1
KINDS = ("continent", "country", "region", "county", "town", "island", "water", "park")
SCHEMA = pl.Schema(
    {
        "place_id": pl.String(),
        "name": pl.String(),
        "kind": pl.String(),
        "lat": pl.Float32(),
        "lon": pl.Float32(),
        "population": pl.Int64(),
        "continent": pl.String(),
        "country": pl.String(),
        "region_id": pl.String(),
        "county_id": pl.String(),
        "timezone": pl.String(),
        "radius_m": pl.Float32(),
        "iso_code": pl.String(),
        "admin1_code": pl.String(),
        "other_names": pl.List(pl.String),
        "abbreviations": pl.List(pl.String),
        "shape": pl.Binary(),
    }
)
WORLD = "world"
CLEAR_LEAD = 10  # a place so many times as populous as its namesakes is the one that is meant
OTHER_NAME_WEIGHT = 0.2  # many other names are old or rare
TOWN_PEOPLE = 5_000  # towns this large come before the smaller in the file, so a reader of them skips the rest
_CHOICES = 10
_IS_REGION = pl.col("kind").is_in(["country", "region"])


def world() -> pl.LazyFrame:
    """One row a place. Only the columns that a query selects are read."""
    return pl.scan_parquet(PATH, glob=False)


def name_key(name: pl.Expr) -> pl.Expr:
    """A name without its case, accents, spaces and punctuation."""
    return name.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[^\pL\pN]", "")


def distinct_names(places: pl.DataFrame) -> pl.Series:
    """For each `place_id`, the shortest name that no other place of its kind has, such as `Springfield, Illinois`.

    It is null for a place that the world lacks.
    """
    known = world().select("place_id", "name", "kind", "continent", "country", "region_id", "county_id").collect()
    asked = places.select("place_id")
    stem = pl.col("name").str.split(",").list.first().str.to_lowercase()
    namesakes = known.join(known.join(asked, on="place_id", how="semi"), on=["kind", stem], how="semi")

    def parent(column: str, table: pl.DataFrame, key: str = "place_id") -> pl.Expr:
        is_own = pl.col(column) == pl.col("place_id")
        return pl.when(~is_own).then(pl.col(column).replace_strict(table[key], table["name"], default=None))

    county, region = parent("county_id", known), parent("region_id", known)
    country = parent("country", known.filter(kind="country"), "country")
    above = pl.coalesce(region, country, "continent")
    ladder = [[], [above], [region, country], [county, above], [county, region, country], [above, pl.col("place_id")]]
    offers = pl.concat(
        namesakes.select("place_id", "kind", name=pl.concat_str("name", *rung, separator=", ", ignore_nulls=True))
        for rung in ladder
    )
    is_own = pl.col("place_id").n_unique().over("kind", pl.col("name").str.to_lowercase()) == 1
    chosen = offers.filter(is_own).unique("place_id", keep="first", maintain_order=True)
    return asked.join(chosen, on="place_id", how="left", maintain_order="left")["name"]


def regions_named(names: Sequence[str]) -> pl.DataFrame:
    """The countries and regions that values of `--region` mean, each once. `world` means none."""
    return _regions_with(tuple(region_ids(names)))


def region_ids(names: Sequence[str]) -> list[str]:
    """As `regions_named`, for the ids alone."""
    return list(dict.fromkeys(_region_id(name) for name in names if _key(name) != WORLD))


def region_label(region: Mapping[str, Any]) -> str:
    """The shortest name of a country or a region that `regions_named` reads back."""
    place_id = region["place_id"]
    name, *qualifiers = _regions().filter(place_id=place_id).select("name", "parent", "iso_code", "place_id").row(0)
    labels = (name, *(f"{name}, {qualifier}" for qualifier in qualifiers if qualifier))
    return next(label for label in labels if _regions_meant(label) == [place_id])


def _region_id(name: str) -> str:
    if name in _ids():  # which spares reading every region's names
        return name
    meant = _regions_meant(name)
    if len(meant) == 1:
        return meant[0]
    if meant:
        choices = "".join(f'\n  --region "{region_label({"place_id": place_id})}"' for place_id in meant[:_CHOICES])
        raise PgentError(f"Several regions are called {name!r}. Say which:{choices}")
    usual = _spellings().filter("is_usual")
    close = difflib.get_close_matches(_key(name.partition(",")[0]), usual["key"].to_list(), n=1, cutoff=0.8)
    guesses = usual.filter(pl.col("key").is_in(close))
    hint = f"Did you mean {region_label(guesses.row(0, named=True))!r}? " if close else ""
    raise PgentError(
        f"No country, state or province is called {name!r}. {hint}Give a name such as Texas or 'Punjab, India', "
        f"a code such as US-TX, or {WORLD}."
    )


def _regions_meant(text: str) -> list[str]:
    """The ids of the region that `Name` or `Name, Parent` means, or of several if none is clearly the likeliest."""
    found = _spelled(text)
    name, _, parent = text.rpartition(",")
    if not found:
        found = [region for region in _spelled(name) if _is_within(region, parent)]
        found = [region for region in found if region["is_usual"]] or found
    # `Mexico` is the country, not its state of that name.
    countries = {region["country"] for region in found if region["kind"] == "country"}
    found = [region for region in found if region["kind"] == "country" or region["country"] not in countries]
    rivals = (region for region in found if CLEAR_LEAD * region["weight"] > found[0]["weight"])
    return list(dict.fromkeys(region["place_id"] for region in rivals))


def _is_within(region: dict[str, Any], parent: str) -> bool:
    """`parent` is a country or a continent, or else the region's own code or id."""
    countries = {named["country"] for named in _spelled(parent) if named["kind"] == "country"}
    is_in_country = region["kind"] == "region" and region["country"] in countries
    own = filter(None, (region["continent"], region["iso_code"], region["place_id"]))
    return is_in_country or _key(parent) in map(_key, own)


@cache
def _spelled(name: str) -> list[dict[str, Any]]:
    """The countries and regions that have this name or code, likeliest first."""
    return _spellings().filter(key=_key(name)).to_dicts()


@cache
def _key(name: str) -> str:
    return pl.select(name_key(pl.lit(name))).item()


@cache
def _regions_with(place_ids: tuple[str, ...]) -> pl.DataFrame:
    ids = pl.LazyFrame({"place_id": place_ids}, {"place_id": pl.String})
    return ids.join(world().filter(_IS_REGION), on="place_id", maintain_order="left").collect()


@cache
def _ids() -> set[str]:
    return set(world().filter(_IS_REGION).select("place_id").collect().to_series())


@cache
def _regions() -> pl.DataFrame:
    regions = world().filter(_IS_REGION).drop("shape").collect()
    countries = regions.filter(kind="country")
    country = pl.col("country").replace_strict(countries["country"], countries["name"])
    return regions.with_columns(parent=pl.when(kind="country").then("continent").otherwise(country))


@cache
def _spellings() -> pl.DataFrame:
    """Each key of each country and region, with a weight that tells how likely it is to mean that place."""
    columns = "place_id", "kind", "continent", "country", "iso_code"
    people = pl.col("population").fill_null(0) + 1
    usual, codes = pl.concat_list("name"), pl.concat_list("place_id", "iso_code", "abbreviations")
    return pl.concat(
        _regions()
        .select(*columns, key=keys, weight=people * weight, is_usual=keys is usual)
        .explode("key")
        .with_columns(name_key(pl.col("key")))
        .filter(pl.col("key") != "")
        for keys, weight in ((usual, 1.0), (codes, 1.0), (pl.col("other_names"), OTHER_NAME_WEIGHT))
    ).sort("weight", descending=True, maintain_order=True)
