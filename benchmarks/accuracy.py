"""Accuracy of both matchers and a peer script, and utility of the release, through `pgent run`.

    uv pip install sparse-dot-topn
    python benchmarks/accuracy.py SCORER.py PEER.py CITY...

A city is a folder with posts.parquet, truth.parquet and a file that names its timezone. The scorer is called as
`SCORER.py CITY RESULT`, where the result is a home or a Parquet file, and prints JSON. The peer is called as
`PEER.py POSTS.parquet GUESSES.parquet`. Each epsilon gets a weekly budget of three slots, as the default has.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from processes import PGENT, timed

EPSILONS = 0.01, 0.1, 0.5, 1, 5, 10


def results(scorer: Path, peer: Path, city: Path, folder: Path) -> Iterator[dict]:
    def scored(what: str, result: Path) -> dict:
        printed = subprocess.check_output([sys.executable, scorer, city, result])
        return {"what": what, "city": city.name, **json.loads(printed)}

    def variant(what: str, *settings: str) -> dict:
        home = shutil.copytree(folder / "private", folder / what)
        timed(PGENT, "run", "--home", home, *(f"--set={setting}" for setting in ("privacy.release=true", *settings)))
        return scored(what, home)

    posts, zone = city / "posts.parquet", (city / "timezone").read_text().strip()
    timed(PGENT, "run", posts, "--timezone", zone, "--set=privacy.release=false", "--home", folder / "private")
    timed(sys.executable, peer, posts, folder / "peer.parquet")
    yield scored("peer", folder / "peer.parquet")
    yield variant("paper", "matching.method=paper")
    for epsilon in EPSILONS:
        yield variant(
            f"ranker, epsilon {epsilon}", f"privacy.epsilon={epsilon}", f"privacy.weekly_budget={3 * epsilon:g}"
        )


def main() -> None:
    scorer, peer, *cities = map(Path, sys.argv[1:])
    rows: list[dict] = []
    for city in cities:
        with tempfile.TemporaryDirectory() as folder:
            rows += results(scorer, peer, city, Path(folder))
    table = pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col("median_error_m").round())
    means = table.drop("city").group_by("what", maintain_order=True).mean().with_columns(city=pl.lit("mean"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
        print(pl.concat([table, means], how="diagonal").sort("what", maintain_order=True))


if __name__ == "__main__":
    main()
