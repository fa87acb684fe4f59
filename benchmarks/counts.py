"""Accuracy of counts by district and of topic maps, planted crowds, and speed, all through the commands.

    python benchmarks/counts.py weekly SCORER.py CITY...
    python benchmarks/counts.py topics SCORER.py CITY...
    python benchmarks/counts.py crowds CITY...
    python benchmarks/counts.py speed HOME

A city is a folder with posts.parquet, places.parquet, districts.geojson, a file that names its timezone, and every
post's true place in positions.parquet. The weekly scorer is a module with `weekly(city, positions)`, the true counts,
and `misplaced(truth, counts)`. That of topics has `words_used(city)`, `topics(used)` and `score_topics(used, counts)`.
For speed, HOME has been run; a copy of it is counted by 300 districts and day.
"""

import datetime as dt
import importlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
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

WEEKLY_EPSILON, DAILY_EPSILON = 4, 2
CROWDS, CROWD_AUTHORS, NAMING_EVERY, OTHER_DAYS, CROWD_WORD = 3, 300, 5, 12, "zorbfest"
CHATTER = ["what a day", "so many people", "this is amazing", "cannot believe it", "best night ever", "finally"]


def run(city: Path, home: Path, *more: Path) -> None:
    zone = (city / "timezone").read_text().strip()
    files = city / "posts.parquet", *more, "--places", city / "places.parquet"
    timed(PGENT, "run", *files, "--timezone", zone, "--home", home)


def counted(city: Path, home: Path, *options: str, epsilon: float | None = None) -> pl.DataFrame:
    """The rows of the districts: exact, or released at an epsilon."""
    question, out = ("--by", city / "districts.geojson", *options, "--home", home), home / "counts.parquet"
    if epsilon is None:
        timed(PGENT, "counts", *question, "--out", out)
    else:
        timed(PGENT, "release", "counts", *question, f"--epsilon={epsilon}", "--name=benchmark")
        timed(PGENT, "export", "--table=area_counts", "--name=benchmark", "--out", out, "--home", home)
    return pl.read_parquet(out).drop_nulls("area")


def weekly(scorer: ModuleType, city: Path, home: Path) -> Iterator[dict]:
    run(city, home)
    truth = scorer.weekly(city, pl.read_parquet(city / "positions.parquet"))
    for kind, epsilon in (("exact", None), ("released", WEEKLY_EPSILON)):
        rows = counted(city, home, "--period=week", epsilon=epsilon)
        both = truth.join(rows.with_columns(pl.col("start").dt.date()), ["start", "area"])
        is_covered = pl.col("authors").round(3).is_between(pl.col("low"), pl.col("high"))
        yield {
            "kind": kind,
            "misplaced": scorer.misplaced(truth, rows),
            "covered": both.select(is_covered.mean()).item(),
            "located": rows["located"].sum() / rows["authors"].sum(),
            "stand out": (rows["change_score"].abs() >= STANDS_OUT).mean(),
        }


def topics(scorer: ModuleType, city: Path, home: Path) -> Iterator[dict]:
    run(city, home)
    used = scorer.words_used(city)
    counts = {
        word: tuple(counted(city, home, f"--topic={word}", f"--period={period}") for period in ("all", "day"))
        for word in scorer.topics(used)
    }
    yield {"kind": "exact", **scorer.score_topics(used, counts)}


def plant(city: Path, file: Path, other_days: int) -> list[tuple[str, dt.datetime]]:
    """Crowds at random venues on random busy days. Returns each one's district and local time."""
    zone, areas = (city / "timezone").read_text().strip(), read_areas(city / "districts.geojson")
    name, places = pl.col("name"), pl.read_parquet(city / "places.parquet")
    venues = places.filter(name.is_unique(), name.str.contains(r"^\p{Lu}\pL+( \pL+){1,3}$"), pl.col("kind") == "venue")
    venues = venues.with_columns(area=areas.locate(venues["lat"], venues["lon"])).filter(pl.col("area") < len(areas))
    venues = venues.sample(fraction=1, shuffle=True, seed=0).unique("area", keep="first", maintain_order=True)
    days = pl.read_parquet(city / "posts.parquet").group_by(day=pl.col("created_at").dt.date()).len().sort("day")
    crowd_days = days.filter(pl.col("len") >= pl.median("len")).sample(CROWDS, seed=0)["day"]
    posts, crowds = [], []
    for (venue, area), day in zip(venues["name", "area"].rows(), crowd_days, strict=False):
        crowds.append((areas.names[area], dt.datetime.combine(day, dt.time(15))))
        others = days.remove(day=day)["day"].shuffle(seed=1).head(other_days)
        for number in range(CROWD_AUTHORS):
            text = f"{CHATTER[number % len(CHATTER)]} {CROWD_WORD}" + f" at {venue}" * (number % NAMING_EVERY == 0)
            for date, words in ((day, text), *((other, "just chatting") for other in others)):
                time = dt.datetime.combine(date, dt.time(15), ZoneInfo(zone)) + dt.timedelta(minutes=number)
                posts.append((f"planted-{len(posts)}", f"visitor-{area}-{number}", time.astimezone(dt.UTC), words))
    pl.DataFrame(posts, ["post_id", "user_id", "created_at", "text"], orient="row").write_parquet(file)
    return crowds


def crowds(city: Path, folder: Path) -> Iterator[dict]:
    """Newcomers among everybody, and then regulars, who are counted by the crowd's word."""
    for who, other_days, topic in (("newcomers", 0, []), ("regulars", OTHER_DAYS, [f"--topic={CROWD_WORD}"])):
        planted = plant(city, file := folder / f"{who}.parquet", other_days)
        run(city, home := folder / who, file)
        for kind, epsilon in (("exact", None), ("released", DAILY_EPSILON)):
            rows = counted(city, home, "--period=day", *topic, epsilon=epsilon)
            for area, time in planted:
                during, own = (pl.col("start") <= time) & (pl.col("until") > time), rows.filter(area=area)
                score = own.filter(during)["change_score"].item()
                yield {
                    "kind": f"{who}, {kind}",
                    "area": area,
                    "score": score,
                    "stands out": score >= STANDS_OUT,
                    "highest otherwise": own.filter(~during)["change_score"].max(),
                }


def tabulate(measure: Callable[[Path, Path], Iterator[dict]], *cities: Path) -> None:
    rows = []
    for city in cities:
        with tempfile.TemporaryDirectory() as folder:
            rows += ({"city": city.name, **row} for row in measure(city, Path(folder)))
    table = pl.DataFrame(rows)
    means = table.group_by("kind").agg(pl.col(pl.Float64, pl.Boolean).mean(), city=pl.lit("mean"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
        print(pl.concat([table, means], how="diagonal_relaxed").sort("kind", maintain_order=True), flush=True)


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
    what, paths = sys.argv[1], [Path(argument) for argument in sys.argv[2:]]
    if what == "speed":
        speed(*paths)
    elif what == "crowds":
        tabulate(crowds, *paths)
    else:
        sys.path.append(str(paths[0].parent))
        scorer = importlib.import_module(paths[0].stem)
        tabulate(partial({"weekly": weekly, "topics": topics}[what], scorer), *paths[1:])
