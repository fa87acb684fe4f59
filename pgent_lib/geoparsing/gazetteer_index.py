"""The geoparser's index of a gazetteer: for each n-gram, the places that it may name, with a prior for each."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.places import KINDS as REACH_OF_KIND
from pgent_lib.core.cache_folder import cached_arrays
from pgent_lib.core.geometry import on_sphere
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.kernels import record
from pgent_lib.geoparsing.matcher.matches import Keys
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME, ngrams_of
from pgent_lib.places import world
from pgent_lib.settings import WORLD_FILE
from pgent_lib.text.tokens import TOKENIZER_VERSION
from pgent_lib.text.vocabulary import numbered

# The geoparser tells these groups of kinds apart. A user's parks and waters are venues.
GROUPS = "continent", "country", "region", "county", "town", "landform", "neighbourhood", "street", "venue"
CONTINENT, COUNTRY, REGION, COUNTY, TOWN, LANDFORM, NEIGHBOURHOOD, STREET, VENUE = range(len(GROUPS))
MAIN_NAME, OTHER_NAME, ABBREVIATION = range(3)  # roles of a name
_ROLE_PRIORS = np.array([0, -1, -1.5])
_LEAST_PART = 0.55  # of a place's main name. Other names count only whole
_SEAT_SHARE = 0.2  # a town with this share of the people of its region of the same name is the one that is meant
_USUAL_PEOPLE = {TOWN: 1000, COUNTY: 30_000, LANDFORM: 30_000, REGION: 300_000, CONTINENT: 10**8}
_OWN_PEOPLE = 100_000  # a user's place is as likely a meaning as a town of this size
_SAME_SPOT_DEGREES = 0.01
_ANGLOPHONE = "US", "GB", "CA", "AU", "NZ", "IE"  # English texts name their towns more than their sizes suggest
_FORMAT = 1

# `people` is log10 of the population, and `fame` of the number of names. The parents are rows of the places, or -1.
PLACE = record(f4="x y z radius people fame", i4="town county region country", u1="group", b1="own anglophone")
# `prior` is about log10 of how often the n-gram means the place. A `short` name opens a town's main name. A region
# `yields` to a town of its name inside it.
ENTRY = record(u8="written", i4="place", f4="prior coverage", u1="role", b1="short yields")
NGRAM = record(i4="begin size", f4="rarity")
_COLUMNS = ("place_id", "name", "kind", "lat", "lon", "continent", "country")


class GazetteerIndex(NamedTuple):
    keys: Keys  # numbers the n-grams
    ngrams: np.ndarray
    entries: np.ndarray  # by n-gram, likeliest first
    places: np.ndarray


_latest: dict[object, tuple[GazetteerIndex, pl.DataFrame]] = {}  # by a hash of the user's gazetteer


@cache
def world_places() -> pl.DataFrame:
    """What a mention says of each place of `world_index`."""
    return world.world().select(_COLUMNS).collect().rechunk()


@cache
def world_index() -> GazetteerIndex:
    """Indexing the world takes seconds, so the index is cached on disk."""
    stamp = fingerprint_of(_FORMAT, TOKENIZER_VERSION, WORLD_FILE.stat().st_size)
    arrays = cached_arrays(f"world-index-{stamp}", _index_world)
    keys = Keys(*(arrays[name] for name in Keys._fields))
    return GazetteerIndex(
        keys, arrays["ngrams"].view(NGRAM), arrays["entries"].view(ENTRY), arrays["places"].view(PLACE)
    )


def _index_world() -> dict[str, np.ndarray]:
    table = world.world().drop("shape").with_row_index("row").collect()
    countries = table.filter(kind="country")

    def row_of(column: str, keys: pl.Series, rows: pl.Series) -> pl.Expr:
        return pl.col(column).replace_strict(keys, rows, default=-1, return_dtype=pl.Int32).fill_null(-1)

    group = pl.col("kind").replace_strict(GROUPS[:LANDFORM], range(LANDFORM), default=LANDFORM)
    people = pl.col("population").replace(0, None).fill_null(group.replace_strict(_USUAL_PEOPLE, default=1000))
    fields = table.select(
        radius=pl.col("radius_m").fill_null(0),
        people=people.log10(),
        fame=(pl.col("other_names").list.len().fill_null(0) + 1).log10(),
        town=pl.when(kind="town").then("row").otherwise(-1),
        county=row_of("county_id", table["place_id"], table["row"]),
        region=row_of("region_id", table["place_id"], table["row"]),
        country=row_of("country", countries["country"], countries["row"]),
        group=group,
        anglophone=pl.col("country").is_in(_ANGLOPHONE).fill_null(False),
    )
    index = _index(table, _records(table, fields))
    return index.keys._asdict() | {name: getattr(index, name) for name in GazetteerIndex._fields[1:]}


def own_index(places: pl.DataFrame) -> tuple[GazetteerIndex, pl.DataFrame]:
    """Index a user's gazetteer, and list its places as `world_places` does. Each has its nearest town's parents.

    A large one takes seconds, and each batch of posts asks for it, so the latest is kept.
    """
    key = places.select("^(name|kind|lat|lon|other_names)$").hash_rows().sum()
    if (indexed := _latest.get(key)) is None:
        _latest.clear()
        indexed = _latest[key] = _index_own(places)
    return indexed


def _index_own(places: pl.DataFrame) -> tuple[GazetteerIndex, pl.DataFrame]:
    from scipy.spatial import KDTree

    known = world_index().places
    towns = np.flatnonzero(known["group"] == TOWN)
    tree = KDTree(np.column_stack([known[axis][towns] for axis in "xyz"]), balanced_tree=False)
    places = places.sort("name", "kind", "lat", "lon")
    places = places.with_columns(nearest=towns[tree.query(on_sphere(places["lat"], places["lon"]).T)[1]])
    if "other_names" not in places:
        places = places.with_columns(other_names=pl.lit(None, pl.List(pl.String)))
    # A street comes in stretches, and a station in platforms. The middle one stands for the rest.
    spot = pl.when(pl.col("kind") != "street").then(pl.struct((pl.col("lat", "lon") / _SAME_SPOT_DEGREES).round()))
    table = places.group_by("name", "kind", "nearest", spot.alias("spot"), maintain_order=True).agg(
        pl.col("lat", "lon").get(pl.len() // 2), pl.col("other_names").explode().drop_nulls().unique().sort()
    )
    nearest, groups = table["nearest"].to_numpy(), ("region", "town", "neighbourhood", "street")
    fields = table.select(
        *(pl.Series(parent, known[parent][nearest]) for parent in ("town", "county", "region", "country")),
        radius=pl.col("kind").replace_strict(REACH_OF_KIND, default=0),
        people=pl.lit(_OWN_PEOPLE).log10(),
        group=pl.col("kind").replace_strict(groups, [*map(GROUPS.index, groups)], default=VENUE),
        own=True,
    )
    index = _index(table.with_columns(abbreviations=pl.lit(None, pl.List(pl.String))), _records(table, fields))
    return index, table.with_columns(world_places()["continent", "country"][nearest], place_id=None).select(_COLUMNS)


def _records(table: pl.DataFrame, fields: pl.DataFrame) -> np.ndarray:
    places = np.zeros(len(table), PLACE)
    places["x"], places["y"], places["z"] = on_sphere(table["lat"], table["lon"])
    for field in fields:
        places[field.name] = field.to_numpy()
    return places


def _index(table: pl.DataFrame, places: np.ndarray) -> GazetteerIndex:
    entries = _entries(_names(table), places)
    vocabulary, numbers = numbered(entries["hash"].unique(maintain_order=True).to_numpy())
    ngrams, records = np.zeros(len(numbers) + 1, NGRAM), np.zeros(len(entries), ENTRY)
    ngrams["size"][1:] = entries["hash"].rle().struct.field("len").to_numpy()
    ngrams["begin"] = np.cumsum(ngrams["size"]) - ngrams["size"]
    ngrams["rarity"][1:] = entries["rarity"].to_numpy()[ngrams["begin"][1:]]
    for field in ENTRY.names or ():
        records[field] = entries[field].to_numpy()
    return GazetteerIndex(Keys.of(vocabulary), ngrams, records, places)


def _names(table: pl.DataFrame) -> pl.DataFrame:
    """List each `place`'s names, each with its `role`."""
    is_initials = pl.element().str.contains("^[A-Z]{2,3}$")
    dotted = pl.col("abbreviations").list.eval(pl.element().filter(is_initials).str.replace_all(r"\B", "."))
    lists = pl.concat_list("name"), pl.col("other_names"), pl.col("abbreviations"), dotted
    table = table.with_row_index("place")
    names = (
        table.select("place", "kind", main="name", name=names, role=min(role, ABBREVIATION))
        for role, names in enumerate(lists)
    )
    is_short = (pl.col("kind") == "town") & pl.col("main").str.starts_with(pl.col("name") + " ")
    return pl.concat(names).explode("name").drop_nulls().with_columns(pl.col("name").str.normalize(), short=is_short)


def _entries(names: pl.DataFrame, places: np.ndarray) -> pl.DataFrame:
    """Return a row for each n-gram and place, sorted by n-gram and then likeliest first."""

    def occurrences(names: pl.DataFrame, links: bool) -> pl.DataFrame:
        is_main = names["role"].to_numpy() == MAIN_NAME
        found = ngrams_of(names["name"], np.where(is_main, _LEAST_PART, WHOLE_NAME), links=links)
        fields = {field: np.ascontiguousarray(found[field]) for field in ("hash", "written", "coverage", "rarity")}
        return names["place", "role", "short"][found["name"]].with_columns(**fields, loose=not links)

    entries = pl.concat([occurrences(names, True), occurrences(names.filter(pl.col("name").str.contains(" ")), False)])
    eighth = entries["hash"].to_numpy() >> 61  # the whole world at once takes too much memory
    return pl.concat(_ranked(entries.filter(eighth == part), places) for part in range(8))


def _ranked(entries: pl.DataFrame, places: np.ndarray) -> pl.DataFrame:
    """Give the entries of some n-grams their priors, and drop those that nobody would mean."""
    place, coverage = places[entries["place"].to_numpy()], entries["coverage"].to_numpy()
    prior = place["people"] + place["fame"] / 2 + _ROLE_PRIORS[entries["role"].to_numpy()] + 4 * (coverage - 1)
    of_place = ("group", "people", "county", "region", "country", "own")
    entries = entries.with_columns(
        **{field: np.ascontiguousarray(place[field]) for field in of_place},
        prior=prior - entries["loose"].to_numpy(),
        rarity=pl.min("rarity").over("hash"),
    )
    entries = entries.sort("hash", "prior", "place", "written", "short", descending=[False, True, False, False, False])
    entries = entries.unique(["hash", "place"], keep="first", maintain_order=True)

    # Lists of a capital's other names often include its country's.
    countries = entries.filter(group=COUNTRY).select("hash", country=pl.col("place").cast(pl.Int32), is_taken=True)
    entries = entries.join(countries, on=["hash", "country"], how="left", maintain_order="left")
    entries = entries.remove(pl.col("is_taken"), pl.col("group") != COUNTRY, pl.col("role") != MAIN_NAME)

    # A town and the county around it often share a name. People mean the town, and it counts for the county too.
    towns = entries.filter(pl.col("coverage") > WHOLE_NAME, group=TOWN, own=False)
    seats = pl.concat(towns.select("hash", seat="people", its="role", place=parent) for parent in ("county", "region"))
    seats = seats.filter(pl.col("place") >= 0).cast({"place": pl.UInt32})
    seats = seats.group_by("hash", "place").agg(pl.max("seat"), pl.min("its"))
    entries = entries.join(seats, on=["hash", "place"], how="left", maintain_order="left")
    yields = (pl.col("seat") > pl.col("people") + np.log10(_SEAT_SHARE)) & (pl.col("its") <= pl.col("role"))
    entries = entries.remove(pl.col("seat").is_not_null(), group=COUNTY).with_columns(yields=yields.fill_null(False))
    return entries.select("hash", "rarity", *(ENTRY.names or ()))
