"""The world's towns of 5,000 people or more, and their names as written after `--city`."""

import difflib
from functools import cache
from typing import Any

import polars as pl

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import distance_to_box_m
from pgent_lib.places.world import OTHER_NAME_WEIGHT, TOWN_PEOPLE, name_key, world

CREDIT = "GeoNames (CC BY 4.0)"
_COLUMNS = ("name", "other_names", "lat", "lon", "population", "country", "state", "timezone")
_SUGGESTED_PEOPLE = 100_000  # only such towns are offered for a misspelt name
_COUNTRY_NICKNAMES = {
    "AE": ("UAE",),
    "GB": ("UK", "England", "Scotland", "Wales", "Great Britain"),
    "NL": ("The Netherlands",),
    "PS": ("Palestinian Territory",),
    "US": ("USA", "America"),
}


@cache
def towns() -> pl.LazyFrame:
    """All towns, most populous first."""
    return (
        world()
        .filter(pl.col("kind") == "town", pl.col("population") >= TOWN_PEOPLE)
        .with_columns(
            pl.col("lat", "lon").cast(pl.Float64).round(5),
            state="admin1_code",
            other_names=pl.concat_list("other_names", "abbreviations"),
        )
        .select(_COLUMNS)
        .sort("population", descending=True, maintain_order=True)
        .collect()
        .lazy()
    )


def towns_near(box: Edges, within_m: float = 0, columns: tuple[str, ...] = _COLUMNS) -> pl.DataFrame:
    return towns().filter(distance_to_box_m(pl.col("lat"), pl.col("lon"), box) <= within_m).select(columns).collect()


@cache  # one command asks several times
def towns_named(name: str) -> pl.DataFrame:
    """What `Town`, `Town, Country` or `Town, State, Country` may mean, likeliest first, each with a `weight`."""
    key, *qualifiers = pl.select(name_key(pl.lit(pl.Series(name.split(","))))).to_series()
    is_own_name = name_key(pl.col("name")) == key
    found = (
        towns()
        .filter(is_own_name | _keys(pl.col("other_names")).list.contains(key))
        .with_columns(weight=(pl.col("population") + 1) * pl.when(is_own_name).then(1).otherwise(OTHER_NAME_WEIGHT))
        .drop("other_names")
        .sort("weight", descending=True, maintain_order=True)
        .collect()
    )
    if found.is_empty() or not key:
        known = towns().filter(pl.col("population") >= _SUGGESTED_PEOPLE).select("name").collect()["name"]
        close = difflib.get_close_matches(name.partition(",")[0].title(), known.to_list(), n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]}?" if close else "Write it as TOWN or TOWN, COUNTRY."
        raise PgentError(f"No built-in town is called {name!r}. {hint} For any other area, give --bbox W,S,E,N.")
    narrowed = found
    for qualifier in filter(None, qualifiers):
        region = pl.lit(_regions().filter(key=qualifier)["region"].implode())
        in_region = pl.col("country").is_in(region) | _state().is_in(region)
        narrowed = narrowed.filter(in_region | (name_key(pl.col("state")) == qualifier))
    if narrowed.is_empty():
        raise PgentError(f"No built-in town is called {name!r}. Give --city one of these:{town_choices(found)}")
    return narrowed


def town_label(town: dict[str, Any], *, with_state: bool = False) -> str:
    """The town's name in the form that `towns_named` reads."""
    state = [town["state"]] if town["state"] and (with_state or town["country"] == "US") else []
    country = _country_names().get(town["country"], town["country"])
    return ", ".join([town["name"].partition(",")[0], *state, country.partition(",")[0].strip()])


def town_choices(found: pl.DataFrame, most: int = 10) -> str:
    """List towns as `--city` options, for a message."""
    rows = found.with_columns(twin=pl.col("country").is_duplicated()).head(most).iter_rows(named=True)
    return "".join(
        f'\n  --city "{town_label(town, with_state=town["twin"])}"  ({town["population"]:,} people)' for town in rows
    )


def _keys(names: pl.Expr) -> pl.Expr:
    return names.list.eval(name_key(pl.element()))


def _state() -> pl.Expr:
    return pl.format("{}.{}", "country", "state")


@cache
def _country_names() -> dict[str, str]:
    return dict(world().filter(kind="country").select("country", "name").collect().iter_rows())


@cache
def _regions() -> pl.DataFrame:
    """The names and codes of countries and of the states of the US. A `region` is like `ES` or `US.FL`."""
    rows = [(name, code) for code, names in _COUNTRY_NICKNAMES.items() for name in names]
    is_state = (pl.col("kind") == "region") & (pl.col("country") == "US")
    known = world().filter((pl.col("kind") == "country") | is_state)
    region = pl.concat_str("country", "admin1_code", separator=".", ignore_nulls=True)
    for code, name, abbreviations in known.select(region, "name", "abbreviations").collect().iter_rows():
        rows += [(spelling, code) for spelling in (name, *abbreviations)]
    regions = pl.DataFrame(rows, ["key", "region"], orient="row")
    return regions.with_columns(name_key(pl.col("key"))).unique()
