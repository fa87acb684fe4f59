"""Error of counts of what is mentioned: exact ones against labelled points, and released ones against the exact.

    python benchmarks/mention_counts.py COUNTIES COLLECTION...

COUNTIES is a file of the US's counties. A collection is a folder with posts.parquet and truth.parquet, which has a row
for each labelled name with its `level` and, where the post `has_points`, its `lat` and `lon`. Counts by
county are scored if at least 20 authors name a place in one.
"""

import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl
from processes import PGENT, timed

import pgent_lib
from pgent_lib.counts.areas import Areas, read_areas
from pgent_lib.counts.units import units_of_region
from pgent_lib.places.world import name_key

EPSILON, FEWEST_AUTHORS = 2, 20


def located(labels: pl.DataFrame, areas: Areas) -> pl.DataFrame:
    return labels.with_columns(area=pl.Series([*areas.names, None]).gather(areas.locate(*labels["lat", "lon"])))


def with_levels(labels: pl.DataFrame) -> pl.DataFrame:
    """A point has the level that most of its labels give it. A territory such as Puerto Rico is a country to us."""
    words = name_key(pl.col("text").str.slice("start", pl.col("end") - pl.col("start")))
    level = pl.when(words == name_key(pl.col("area"))).then(pl.lit("country")).otherwise("level")
    in_countries = located(labels.drop_nulls("lat"), units_of_region("country", []))
    return in_countries.with_columns(level=level).with_columns(pl.col("level").mode().min().over("lat", "lon"))


def true_counts(labels: pl.DataFrame, areas: Areas) -> pl.DataFrame:
    """By the rules of `pgent counts`."""
    levels = ["finer", "state", "country"][: {None: 1, "region": 2, "country": 3}[areas.unit]]
    named = located(labels.filter(pl.col("level").is_in(levels)), areas)
    rank = pl.col("level").replace_strict({"finer": 0, "state": 1}, default=2)
    named = named.filter(rank == rank.min().over("post_id", "area")).unique(["post_id", "lat", "lon"])
    weight = 1 / pl.len().over("post_id") / pl.col("post_id").n_unique().over("user_id")
    return named.with_columns(authors=weight).group_by("area").agg(pl.sum("authors"))


def errors(truth: pl.DataFrame, counts: pl.DataFrame) -> dict[str, float]:
    """Of the areas' rows. Misplaced is the share of the estimate that would have to move to another area."""
    both = truth.select("area", true="authors").join(counts, "area", "full", coalesce=True).drop_nulls("area")
    true, found = both["true"].fill_null(0), both["authors"].fill_null(0)
    is_covered = (both["low"].fill_null(0) <= true) & (true <= both["high"].fill_null(0))
    return {
        "misplaced": (true / true.sum() - found / (found.sum() or 1)).abs().sum() / 2,
        "total over truth": found.sum() / true.sum(),
        "same first area": float(true.arg_max() == found.arg_max()),
        "covered": float(is_covered.filter(true >= 3).to_numpy().mean()),
    }


def score(counties: Path, collection: Path, home: Path) -> Iterator[dict]:
    timed(PGENT, "run", collection / "posts.parquet", "--home", home)
    region = tomllib.loads((home / "pgent.toml").read_text())["mentions"]["region"]
    labels = pl.read_parquet(collection / "truth.parquet").filter("has_points")
    posts = pl.read_parquet(collection / "posts.parquet").join(labels, "post_id", "semi")
    labels = with_levels(labels.join(posts, "post_id"))
    for kind, by in (("country", "country"), ("region", "region"), ("county", str(counties))):
        truth = true_counts(labels, read_areas(by) if kind == "county" else units_of_region(kind, []))
        if truth.drop_nulls("area")["authors"].sum() < FEWEST_AUTHORS:
            continue
        counts = pgent_lib.count_by_area(posts, by, of="mentioned", region=region, period="all")
        yield {"kind": f"{kind}, exact", **errors(truth, counts)}

        question = "--by", by, "--period=all", "--home", home
        timed(PGENT, "release", "counts", *question, f"--epsilon={EPSILON}", f"--name={kind}", "--yes")
        with duckdb.connect(home / "public.duckdb", read_only=True) as public:
            released = public.sql("FROM area_counts JOIN count_releases USING (name, start)").pl().filter(name=kind)
        days = f"--from={released['start'][0]:%F}", f"--to={released['until'].dt.offset_by('-1d')[0]:%F}"
        timed(PGENT, "counts", *question, *days, "--out", home / "counts.csv")
        yield {"kind": f"{kind}, released", **errors(pl.read_csv(home / "counts.csv"), released)}


if __name__ == "__main__":
    counties, *collections = map(Path, sys.argv[1:])
    rows = []
    for collection in collections:
        with tempfile.TemporaryDirectory() as folder:
            rows += ({"collection": collection.name, **row} for row in score(counties, collection, Path(folder)))
    table = pl.DataFrame(rows).fill_nan(None)
    means = table.group_by("kind").agg(pl.col(pl.Float64).mean(), collection=pl.format("mean of {}", pl.len()))
    with pl.Config(tbl_rows=-1, tbl_width_chars=200, float_precision=2, tbl_formatting="MARKDOWN"):
        print(pl.concat([table, means], how="diagonal").sort("kind", maintain_order=True))
