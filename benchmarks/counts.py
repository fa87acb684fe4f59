"""Accuracy of counts by district, planted crowds and speed, through the commands.

    python benchmarks/counts.py accuracy SCORER.py CITY...
    python benchmarks/counts.py speed HOME

A city is a folder with posts.parquet, places.parquet, districts.geojson, a file that names its timezone, and every
post's true place in positions.parquet. The scorer is a module with `weekly(city, positions)`, the true counts, and
`misplaced(truth, counts)`. For speed, HOME has been run; a copy of it is counted by 300 districts and day.
"""

import datetime as dt
import importlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from zoneinfo import ZoneInfo

import duckdb
import geopandas
import numpy as np
import polars as pl
import shapely
from processes import PGENT, timed

from pgent_lib.counts.areas import read_areas
from pgent_lib.counts.change import STANDS_OUT

CROWDS, CROWD_AUTHORS, NAMING_EVERY = 3, 300, 5
CHATTER = ["what a day", "so many people", "this is amazing", "cannot believe it", "best night ever", "finally"]


def counted(city: Path, home: Path, period: str) -> dict[str, pl.DataFrame]:
    question, out = ("--by", city / "districts.geojson", "--period", period, "--home", home), home / "counts.parquet"
    timed(PGENT, "counts", *question, "--out", out)
    private = pl.read_parquet(out)
    timed(PGENT, "release", "counts", *question, "--epsilon=2", "--set=privacy.weekly_budget=20", f"--name={period}")
    timed(PGENT, "export", "--table=area_counts", f"--name={period}", "--out", out, "--home", home)
    return {"private": private.drop_nulls("area"), "released": pl.read_parquet(out).drop_nulls("area")}


def run(city: Path, home: Path, *more: Path) -> None:
    zone = (city / "timezone").read_text().strip()
    files = city / "posts.parquet", *more, "--places", city / "places.parquet"
    timed(PGENT, "run", *files, "--timezone", zone, "--home", home)


def scores(scorer: ModuleType, city: Path, home: Path) -> Iterator[dict]:
    run(city, home)
    truth = scorer.weekly(city, pl.read_parquet(city / "positions.parquet"))
    for kind, rows in counted(city, home, "week").items():
        both = truth.join(rows.with_columns(pl.col("start").dt.date()), ["start", "area"])
        is_covered = pl.col("authors").round(3).is_between(pl.col("low"), pl.col("high"))
        yield {
            "kind": kind,
            "city": city.name,
            "misplaced": scorer.misplaced(truth, rows),
            "covered": both.select(is_covered.mean()).item(),
            "located": rows["located"].sum() / rows["authors"].sum(),
            "stand out": (rows["change_score"].abs() >= STANDS_OUT).mean(),
        }


def plant(city: Path, file: Path) -> list[tuple[str, dt.datetime]]:
    """Crowds at random venues on random busy days. Returns each one's district and local time."""
    zone, areas = (city / "timezone").read_text().strip(), read_areas(city / "districts.geojson")
    name, places = pl.col("name"), pl.read_parquet(city / "places.parquet")
    venues = places.filter(name.is_unique(), name.str.contains(r"^\p{Lu}\pL+( \pL+){1,3}$"), pl.col("kind") == "venue")
    venues = venues.with_columns(area=areas.locate(venues["lat"], venues["lon"])).filter(pl.col("area") < len(areas))
    venues = venues.sample(fraction=1, shuffle=True, seed=0).unique("area", keep="first", maintain_order=True)
    days = pl.read_parquet(city / "posts.parquet").group_by(day=pl.col("created_at").dt.date()).len().sort("day")
    days = days.filter(pl.col("len") >= pl.median("len")).sample(CROWDS, seed=0)["day"]
    posts, crowds = [], []
    for (venue, area), day in zip(venues["name", "area"].rows(), days, strict=False):
        crowds.append((areas.names[area], start := dt.datetime.combine(day, dt.time(15))))
        for number in range(CROWD_AUTHORS):
            text = CHATTER[number % len(CHATTER)] + f" at {venue}" * (number % NAMING_EVERY == 0)
            time = (start + dt.timedelta(minutes=number)).replace(tzinfo=ZoneInfo(zone)).astimezone(dt.UTC)
            posts.append((f"planted-{len(posts)}", f"visitor-{len(posts)}", time, text))
    pl.DataFrame(posts, ["post_id", "user_id", "created_at", "text"], orient="row").write_parquet(file)
    return crowds


def crowds(city: Path, home: Path) -> Iterator[dict]:
    planted = plant(city, file := home.with_name("crowds.parquet"))
    run(city, home, file)
    for period in ("week", "day"):
        for kind, rows in counted(city, home, period).items():
            for area, time in planted:
                during, own = (pl.col("start") <= time) & (pl.col("until") > time), rows.filter(area=area)
                yield {
                    "city": city.name,
                    "period": period,
                    "kind": kind,
                    **own.filter(during).select("area", "change", "change_score").row(0, named=True),
                    "highest otherwise": own.filter(~during)["change_score"].max(),
                }


def accuracy(scorer_file: Path, *cities: Path) -> None:
    sys.path.append(str(scorer_file.parent))
    scorer, rows, found = importlib.import_module(scorer_file.stem), [], []
    for city in cities:
        with tempfile.TemporaryDirectory() as folder:
            rows += scores(scorer, city, Path(folder) / "plain")
            found += crowds(city, Path(folder) / "planted")
    table = pl.DataFrame(rows)
    means = table.drop("city").group_by("kind").mean().with_columns(city=pl.lit("mean"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
        print(pl.concat([table, means], how="diagonal").sort("kind", maintain_order=True))
        print(pl.DataFrame(found))


def speed(home: Path) -> None:
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as connection:
        spots = connection.sql("SELECT DISTINCT lon, lat FROM geocodes ORDER BY hash(lon, lat) LIMIT 300").pl()
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(spots.to_numpy())))
    cells = shapely.intersection(cells, shapely.multipoints(spots.to_numpy()).convex_hull.buffer(0.01))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "districts.geojson"
        geopandas.GeoDataFrame({"name": np.arange(len(cells))}, geometry=cells.tolist(), crs=4326).to_file(file)
        question = "--by", file, "--period=day", "--home", shutil.copytree(home, Path(folder) / "home")
        timed(PGENT, "counts", *question)
        topic = "--topic=traffic, rain*", "--out", file.with_suffix(".png")
        for what, options in (("counts to CSV", ("--out", file.with_suffix(".csv"))), ("a topic to PNG", topic)):
            print(f"{what:<16}{min(timed(PGENT, 'counts', *question, *options) for _ in range(3))}")
        print(f"release         {timed(PGENT, 'release', 'counts', *question, '--epsilon=2')}")


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed}[sys.argv[1]](*map(Path, sys.argv[2:]))
