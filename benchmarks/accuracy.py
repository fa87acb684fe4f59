"""Accuracy through `pgent run`: on dense, thin and bare archives, with place tags, and after the per-post release.

    uv pip install sparse-dot-topn
    python benchmarks/accuracy.py SCORER.py PEER.py CITY... [--thinner THIN.py] [--only PART]...

A city is a folder with posts.parquet, places.parquet, truth.parquet, districts.geojson and a file that names its
timezone. The scorer is called as `SCORER.py CITY RESULT`, where the result is a home or a Parquet file, and prints
JSON. The peer is called as `PEER.py POSTS.parquet GUESSES.parquet`, and the thinner as `THIN.py CITY OUT SHARE`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import polars as pl
import shapely
from processes import PGENT, timed

EPSILONS = 0.01, 0.1, 0.5, 1, 5, 10
GEOTAGGERS = {"thin": 0.05, "bare": 0}
PARTS = "archives", "no_gazetteer", "rivals", "tags", "release"
Results = Iterator[tuple[str, Path]]


class Trial:
    """Each of `PARTS` is a method that yields named results for the scorer."""

    def __init__(self, city: Path, folder: Path, options: argparse.Namespace) -> None:
        self.city, self.folder, self.options = city, folder, options

    def run(self, name: str, posts: Path, *options: object, gazetteer: bool = True) -> tuple[str, Path]:
        zone, home = (self.city / "timezone").read_text().strip(), self.folder / name
        places = ["--places", self.city / "places.parquet"] * gazetteer
        timed(PGENT, "run", posts, *places, "--timezone", zone, *options, "--home", home)
        return name, home

    @cached_property
    def dense(self) -> Path:
        return self.run("dense", self.city / "posts.parquet")[1]

    @cached_property
    def thinned(self) -> dict[str, Path]:
        shares = GEOTAGGERS if self.options.thinner else {}
        for name, share in shares.items():
            timed(sys.executable, self.options.thinner, self.city, self.folder / f"{name} city", share)
        return {name: self.folder / f"{name} city" / "posts.parquet" for name in shares}

    def archives(self) -> Results:
        yield from (self.run(name, posts) for name, posts in self.thinned.items())
        yield "dense", self.dense

    def no_gazetteer(self) -> Results:
        yield self.run("dense, no gazetteer", self.city / "posts.parquet", gazetteer=False)

    def rivals(self) -> Results:
        for name, posts in (self.thinned | {"dense": self.city / "posts.parquet"}).items():
            if name != "bare":
                timed(sys.executable, self.options.peer, posts, self.folder / "peer.parquet")
                yield f"{name}, peer", self.folder / "peer.parquet"
        yield self.run("dense, paper", self.city / "posts.parquet", "--set=matching.method=paper")

    def tags(self) -> Results:
        for name, with_districts in (("venue tags", False), ("venue and district tags", True)):
            tweets = self.folder / f"{name}.jsonl"
            tweets.write_text("".join(json.dumps(tweet) + "\n" for tweet in as_tweets(self.city, with_districts)))
            yield self.run(name, tweets)

    def release(self) -> Results:
        """Each epsilon gets a weekly budget of three slots, as the default has, and no cap on draws."""
        for epsilon in self.options.epsilon or EPSILONS:
            home = shutil.copytree(self.dense, self.folder / f"epsilon {epsilon}")
            limits = {"epsilon": epsilon, "weekly_budget": f"{3 * epsilon:g}", "draws_per_author": 1_000_000}
            settings = (f"--set=privacy.{key}={value}" for key, value in limits.items())
            timed(PGENT, "release", "posts", "--yes", *settings, "--home", home)
            yield home.name, home


def as_tweets(city: Path, with_districts: bool) -> Iterator[dict]:
    """Twitter's v1.1 JSON without coordinates: a geotag becomes a venue tag, and a hidden one its district's tag."""
    features = json.loads((city / "districts.geojson").read_text())["features"]
    districts = shapely.STRtree([shapely.geometry.shape(feature["geometry"]) for feature in features])
    truth = pl.read_parquet(city / "truth.parquet").select("post_id", true_lat="lat", true_lon="lon")

    def tag(kind: str, name: str, west: float, south: float, east: float, north: float) -> dict:
        box = {"type": "Polygon", "coordinates": [[[west, south], [west, north], [east, north], [east, south]]]}
        return {"place_type": kind, "name": name, "full_name": name, "bounding_box": box}

    for post in pl.read_parquet(city / "posts.parquet").join(truth, on="post_id", how="left").iter_rows(named=True):
        place = None
        if post["lat"] is not None:
            place = tag("poi", "A venue", post["lon"], post["lat"], post["lon"], post["lat"])
        elif with_districts and post["true_lat"] is not None:
            for found in districts.query(shapely.Point(post["true_lon"], post["true_lat"]), "intersects"):
                place = tag("neighborhood", features[found]["properties"]["name"], *districts.geometries[found].bounds)
        yield {
            "id_str": post["post_id"],
            "created_at": f"{post['created_at']:%a %b %d %H:%M:%S +0000 %Y}",
            "text": post["text"],
            "user": {"id_str": post["user_id"]},
            "coordinates": None,
            "place": place,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("cities", type=Path, nargs="+")
    parser.add_argument("--thinner", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--epsilon", action="append", type=float)
    options, rows = parser.parse_args(), []
    for city in options.cities:
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(city, Path(folder), options)
            for what, result in (found for part in options.only or PARTS for found in getattr(trial, part)()):
                printed = subprocess.check_output([sys.executable, options.scorer, city, result])
                rows.append({"what": what, "city": city.name, **json.loads(printed)})
                print(rows[-1], file=sys.stderr)
    table = pl.DataFrame(rows, infer_schema_length=None).drop("median_error_m")
    means = table.drop("city").group_by("what", maintain_order=True).mean().with_columns(city=pl.lit("mean"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
        print(pl.concat([table, means], how="diagonal").sort("what", maintain_order=True))


if __name__ == "__main__":
    main()
