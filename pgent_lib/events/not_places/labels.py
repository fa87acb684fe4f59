"""Town tags by their label: Instagram and its like end a post with "@ Doral, Florida" or "@ Yankee Stadium"."""

import polars as pl

from pgent_lib.events.not_places.town_names import USED_ALL_OVER, TownNames
from pgent_lib.text.hashes import hash_terms

LINK = r"https?://\S*"
_NAME_AND_REGION = r"^(?<spelling>[^,，、،]*)[,，、،]?(?<region>[^,，、،]*)"
AUTHORS_FOR_BARE_NAME = 3  # "@ Doral" may be a bar, and "@ Gràcia, Barcelona" a square
TOWNS_FOR_REGION = 2  # after this many towns "in Florida", "@ Broward County, Florida" needs no gazetteer
AUTHORS_FOR_UNKNOWN_NAME = 2
AUTHORS_FOR_WORDED_LABEL = 2  # one author may be saying "welcome to Miami, Florida" at the airport


def label_of() -> pl.Expr:
    """What a geotag says that its place is called. A label that was cut short ends in "…" and is not used."""
    written = _texts_with(r"[@＠] ").str.extract(rf"(?:^|\s)[@＠] ([^@\n…]+?)(?:\s+{LINK})*\s*$")
    return pl.when(tag_kind="venue").then("tag_name").otherwise(written)


def _worded_label() -> pl.Expr:
    """In other languages a short word stands for the @, as in "en Doral, Florida". Swarm's "in" follows a venue."""
    ending = rf"\s(?<word>\p{{Ll}}{{1,6}}) (?<label>\p{{Lu}}[^@#,\n…]{{1,80}}, \p{{Lu}}[\pL ]{{1,30}}) {LINK}$"
    parts = _texts_with(r", \p{Lu}[\pL ]+ http").str.extract_groups(ending).struct
    return pl.when(parts.field("word") != "in").then(parts.field("label"))


def _texts_with(pattern: str) -> pl.Expr:
    """The others are null, which spares them a slower pattern."""
    return pl.when(pl.col("text").str.contains(pattern)).then("text")


def name_a_town(labels: pl.Series, towns: TownNames) -> pl.Series:
    """Which labels name a town or county, and not a place within a town, as "Gràcia, Barcelona" does."""
    name, region = map(hash_terms, labels.fill_null("").str.extract_groups(_NAME_AND_REGION).struct.unnest())
    is_within = pl.Series(region).is_in(towns.table.filter(kind="town")["hash"].implode())
    return pl.Series(name).is_in(towns.table["hash"].implode()) & ~is_within


def judge_by_labels(geotags: pl.DataFrame, towns: TownNames) -> pl.DataFrame:
    """The verdicts on points where most labels, and a quarter of the authors, name a town or county."""
    labels = _agreed_labels(geotags).join(towns.table, on="hash", how="left")
    is_town = pl.col("name").is_not_null()
    within_town = pl.col("region").is_in(towns.table.filter(kind="town")["hash"].implode())
    has_region = (pl.col("region") != 0) & ~within_town
    regions = labels.filter(is_town, has_region)["region"].implode()
    labels = towns.spread(labels.filter(is_town | pl.col("region").is_in(regions)))

    not_local = pl.col("near") <= 3 * (pl.col("far") + 1)
    bare = (pl.col("authors") >= AUTHORS_FOR_BARE_NAME) & USED_ALL_OVER
    named = labels.filter(is_town, (has_region & not_local) | bare)
    learnt = named.filter(has_region).unique(["region", "hash"], keep="first", maintain_order=True)
    learnt = learnt.filter(pl.col("row").cum_count().over("region") == TOWNS_FOR_REGION).select("region", known="row")
    is_unknown = ~is_town & ~pl.col("hash").is_in(towns.quarters.implode())
    others = labels.join(learnt, on="region").filter(
        is_unknown, not_local, pl.col("row") > pl.col("known"), pl.col("authors") >= AUTHORS_FOR_UNKNOWN_NAME
    )
    others = towns.without_venues(others)
    name = pl.coalesce("name", "spelling")
    return pl.concat(
        verdicts.select("row", "point", name, reason=pl.lit(reason))
        for verdicts, reason in ((named, "labelled as a town"), (others, "labelled like the towns around it"))
    )


def _agreed_labels(geotags: pl.DataFrame) -> pl.DataFrame:
    """The labels that their point's authors agreed on when they were written, as the hashes of name and region."""
    arrives = pl.struct("point", "author").is_first_distinct()
    is_cut = pl.col("label").is_null() & pl.col("text").str.contains(rf"…\s*{LINK}$")
    geotags = geotags.with_columns(any_label=pl.coalesce("label", _worded_label()))
    geotags = geotags.filter(pl.col("point").is_in(geotags.drop_nulls("any_label")["point"].implode()))
    visitors = geotags.remove(is_cut).select(
        *("row", "point", "author"),
        label="any_label",
        needed=pl.when(pl.col("label").is_null()).then(AUTHORS_FOR_WORDED_LABEL).otherwise(1),
        visitors=arrives.cum_sum().over("point"),
    )
    parts = pl.col("label").str.extract_groups(_NAME_AND_REGION)
    labels = visitors.drop_nulls("label").with_columns(parts).unnest("label")
    labels = labels.with_columns(hash=hash_terms(labels["spelling"]), region=hash_terms(labels["region"]))
    authors = pl.col("authors")
    return labels.with_columns(
        authors=pl.struct("point", "hash", "author").is_first_distinct().cum_sum().over("point", "hash"),
        labellers=arrives.cum_sum().over("point"),
    ).filter(authors >= pl.col("needed"), 2 * authors > pl.col("labellers"), 4 * authors >= pl.col("visitors"))
