"""The world's towns of 5,000 people or more, and their names as written after `--city`, in a profile or in a tag."""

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
NEARBY_M = 20_000  # a town this close to the box is one of the city's suburbs
KNOWN_AFAR_PEOPLE = 100_000  # smaller towns share their names with too many neighbourhoods and words
NICKNAMED_PEOPLE = 500_000  # only the alternate names of such cities, like NYC, are taken to mean them
_PARTS = r"[^,;/|&+()·•→✈，、\n]+"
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
        known = towns().filter(pl.col("population") >= KNOWN_AFAR_PEOPLE).select("name").collect()["name"]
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


def is_elsewhere(locations: pl.Series, box: Edges) -> pl.Series:
    """Whether each text clearly names another town, state or country. `Miami / London` does not, in either city."""
    texts = locations.cast(pl.String).alias("text").to_frame()
    parts = _parts(texts.drop_nulls().unique())
    if parts.is_empty():
        return pl.repeat(False, len(texts), eager=True)
    is_near = distance_to_box_m(pl.col("lat"), pl.col("lon"), box) <= NEARBY_M
    local = towns().filter(is_near).select("country", state=_state()).collect().unpivot()["value"].unique()
    # Codes such as `IN` and `ME` are also words, so they count only in capitals and after a town.
    regions = parts.join(_regions(), on="key").filter(~pl.col("is_code") | pl.col("may_be_code"))
    regions = regions.group_by("text").agg("region", abroad=~pl.col("region").is_in(local.implode()))
    regions = regions.select("text", "region", abroad=pl.col("abroad").list.all())
    named = parts.join(_towns_by_key(parts["key"], is_near), on="key").join(regions, on="text", how="left")
    is_stated = pl.col("region").list.contains(pl.col("country")) | pl.col("region").list.contains(pl.col("state"))
    verdicts = (
        named.group_by("text")
        .agg(
            here=pl.col("near").any(),
            afar=pl.col("known_afar").any(),
            namesake=(is_stated & "abroad" & pl.col("key").is_in(pl.col("key").filter("near").implode())).any(),
        )
        .join(regions, on="text", how="full", coalesce=True)
        .fill_null(False)
        .select("text", elsewhere=pl.col("namesake") | (~pl.col("here") & (pl.col("afar") | pl.col("abroad"))))
    )
    return texts.join(verdicts, on="text", how="left", maintain_order="left")["elsewhere"].fill_null(False)


def _parts(texts: pl.DataFrame) -> pl.DataFrame:
    """Split each text into the keys of its parts. Chinese and Japanese put a space between a province and its town."""
    part = pl.col("part")
    separated = pl.col("text").str.replace_all(r"(\p{Han})\s+| - | and | to ", "$1,")
    return (
        texts.with_columns(part=separated.str.replace(r"\s([A-Z]{2})\W*$", ",$1").str.extract_all(_PARTS))
        .explode("part")
        .select(
            "text",
            key=name_key(part),
            may_be_code=(part == part.str.to_uppercase()) & (pl.int_range(pl.len()).over("text") > 0),
        )
        .filter(pl.col("key") != "")
    )


def _towns_by_key(keys: pl.Series, is_near: pl.Expr) -> pl.DataFrame:
    has_nicknames = is_near | (pl.col("population") >= NICKNAMED_PEOPLE)
    nicknames = pl.when(has_nicknames).then("other_names").otherwise(pl.lit([], pl.List(pl.String)))
    return (
        towns()
        .select(
            "country",
            state=_state(),
            key=_keys(pl.concat_list("name", nicknames)),
            near=is_near,
            known_afar=pl.col("population") >= KNOWN_AFAR_PEOPLE,
        )
        .explode("key")
        .filter(pl.col("key").is_in(keys.unique().implode()))
        .collect()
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
    rows = [(name, code, False) for code, names in _COUNTRY_NICKNAMES.items() for name in names]
    is_state = (pl.col("kind") == "region") & (pl.col("country") == "US")
    known = world().filter((pl.col("kind") == "country") | is_state)
    region = pl.concat_str("country", "admin1_code", separator=".", ignore_nulls=True)
    for code, name, abbreviations in known.select(region, "name", "abbreviations").collect().iter_rows():
        rows += [(name, code, False), *((abbreviation, code, True) for abbreviation in abbreviations)]
    regions = pl.DataFrame(rows, ["key", "region", "is_code"], orient="row")
    return regions.with_columns(name_key(pl.col("key"))).unique()
