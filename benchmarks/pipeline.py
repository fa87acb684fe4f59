"""The whole pipeline beside a peer script, at the default settings. Times include start-up.

    uv pip install sparse-dot-topn
    python benchmarks/pipeline.py run POSTS.parquet --peer PEER.py [--places FILE] [--years 5 --sample 50000]
    python benchmarks/pipeline.py new-slot POSTS.parquet [--places FILE]
    python benchmarks/pipeline.py larger POSTS.parquet --larger MORE.parquet [--places FILE]
    python benchmarks/pipeline.py compiling POSTS.parquet [--places FILE]
    python benchmarks/pipeline.py commands POSTS.parquet --areas FILE [--places FILE]
    python benchmarks/pipeline.py ui POSTS.parquet

The peer is called as `PEER.py POSTS.parquet GUESSES.parquet`. Each pair is timed in turn, and the medians are shown.
`--release` turns on the release of posts, and `--set KEY=VALUE` any other setting, such as a Dask scheduler.
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from processes import PGENT, Cost, timed

LAUNCH = "mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) { __typename } }"
RUNS = """{ runsOrError(filter: {tags: {key: "benchmark", value: "1"}})
    { ... on Runs { results { startTime endTime status } } } }"""
LIBRARY = "import sys, polars, pgent_lib; pgent_lib.geocode(polars.read_parquet(sys.argv[1]))"
SQL = """import sys, duckdb; duckdb.connect(sys.argv[1], read_only=True).sql(
    'SELECT hour(created_at), count(*) FROM confident_geocodes JOIN posts USING (post_id) GROUP BY 1').fetchall()"""
# Files are prepared in other processes, since a child's peak memory starts at its parent's.
SPLIT = """import sys, polars as pl; from pgent_lib.core.posts import slot_at
posts = pl.read_parquet(sys.argv[1]); slot = slot_at(posts['created_at'], sys.argv[2]); last = slot.unique().sort()[-2]
posts.filter(slot < last).write_parquet(sys.argv[3]); posts.filter(slot == last).write_parquet(sys.argv[4])"""
SPREAD = """import sys, polars as pl
posts = pl.read_parquet(sys.argv[1]).sample(int(sys.argv[2]), seed=0).sort('created_at')
days = (pl.int_range(pl.len()) * 365.25 * float(sys.argv[3]) / pl.len()).cast(int); at = pl.col('created_at')
posts.with_columns(at.min().dt.truncate('1d') + pl.duration(days=days) + (at - at.dt.truncate('1d'))
).write_parquet(sys.argv[4])"""


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.home = options, folder, folder / "home"
        self.posts, self.places = options.posts, ("--places", options.places) if options.places else ()
        self.settings = [f"--set={setting}" for setting in options.set]
        if options.release or options.work == "commands":  # which exports the released posts
            self.settings += ["--set=privacy.release=true", "--yes"]
        if options.years:
            self.posts = folder / "spread.parquet"
            timed(sys.executable, "-c", SPREAD, options.posts, options.sample, options.years, self.posts)
        self.full_run()  # it compiles whatever is not compiled yet

    def pgent(self, *arguments: object) -> Cost:
        return timed(PGENT, *arguments, "--home", self.home)

    def full_run(self, posts: Path | None = None) -> Cost:
        shutil.rmtree(self.home, ignore_errors=True)
        return self.pgent("run", posts or self.posts, *self.places, *self.settings)

    def compare(self, works: dict[str, Callable[[], Cost]]) -> None:
        """The second against the first."""
        rounds = [[work() for work in works.values()] for _ in range(self.options.repeat)]
        base, other = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True))
        for label, cost in zip(works, (base, other), strict=True):
            print(f"{label:<30}{cost}")
        print(f"{'ratio':<30}{other.wall_s / base.wall_s:7.2f}   {other.cpu_s / base.cpu_s:7.2f}")
        print(f"{'difference':<30}{other.wall_s - base.wall_s:7.2f} s {other.cpu_s - base.cpu_s:7.1f} s CPU")

    def run(self) -> None:
        peer = sys.executable, self.options.peer, self.posts, self.folder / "guesses.parquet"
        self.compare({"the peer": lambda: timed(*peer), "pgent run": self.full_run})
        print(f"{'dagster/':<30}{sum(file.stat().st_size for file in self.home.glob('dagster/**/*')) / 1e6:7.1f} MB")

    def new_slot(self) -> None:
        zone = tomllib.loads((self.home / "pgent.toml").read_text())["city"]["timezone"]
        earlier, newest = self.folder / "earlier.parquet", self.folder / "newest.parquet"
        timed(sys.executable, "-c", SPLIT, self.posts, zone, earlier, newest)
        self.compare({"pgent run": lambda: self.full_run(earlier), "one new slot": lambda: self.pgent("run", newest)})

    def larger(self) -> None:
        self.compare({"pgent run": self.full_run, "on the larger file": lambda: self.full_run(self.options.larger)})

    def compiling(self) -> None:
        def first_run() -> Cost:
            os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=self.folder)
            return self.full_run()

        self.compare({"pgent run": self.full_run, "with nothing compiled": first_run})

    def commands(self) -> None:
        by, out = ("--by", self.options.areas), self.folder
        commands = {
            "run, with nothing to do": ("run",),
            "status": ("status",),
            "counts, by day": ("counts", *by, "--period", "day", "--out", out / "counts.csv"),
            "counts, as a figure": ("counts", *by, "--period", "all", "--out", out / "counts.png"),
            "release counts": ("release", "counts", *by, "--epsilon", 1, "--yes"),
            "export": ("export", "--out", out / "posts.parquet"),
            "release sheet": ("release", "sheet"),
            "evaluate": ("evaluate",),
            "report": ("report",),
            "report --public": ("report", "--public"),
            "forget, for an unknown id": ("forget", "0"),
        }
        for label, arguments in commands.items():
            print(f"{label:<30}{self.pgent(*arguments)}", flush=True)
        print(f"{'--help':<30}{timed(PGENT, '--help')}")
        print(f"{'SQL: geocodes by hour':<30}{timed(sys.executable, '-c', SQL, self.home / 'warehouse.duckdb')}")
        print(f"{'pgent_lib.geocode':<30}{timed(sys.executable, '-c', LIBRARY, self.posts)}")
        shutil.rmtree(self.home)
        print(f"{'ingest':<30}{self.pgent('ingest', self.posts)}")

    def ui(self) -> None:
        """From the request that the UI's launch button sends."""
        shutil.rmtree(self.home)
        self.pgent("ingest", self.posts)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]

        def graphql(query: str, **variables: object) -> dict:
            body = json.dumps({"query": query, "variables": variables}).encode()
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)
            return json.load(urllib.request.urlopen(request))["data"]

        began, nodes, runs = time.time(), [], []
        with subprocess.Popen([PGENT, "ui", "--port", str(port), "--home", self.home]) as server:
            try:
                while not nodes and server.poll() is None:
                    time.sleep(0.1)
                    with suppress(OSError):
                        nodes = graphql("{ assetNodes { assetKey { path } jobNames isPartitioned } }")["assetNodes"]
                print(f"{'the UI answers':<30}{time.time() - began:7.2f} s")
                time.sleep(5)
                assets = [
                    node["assetKey"] for node in nodes if "backfill" in node["jobNames"] and node["isPartitioned"]
                ]
                began = time.time()
                graphql(
                    LAUNCH,
                    p={"assetSelection": assets, "allPartitions": True, "tags": [{"key": "benchmark", "value": "1"}]},
                )
                while not (runs and runs[0]["endTime"]):
                    time.sleep(0.5)
                    runs = graphql(RUNS)["runsOrError"]["results"]
                print(f"{'a backfill starts':<30}{runs[0]['startTime'] - began:7.2f} s")
                print(f"{'and ends in ' + runs[0]['status']:<30}{runs[0]['endTime'] - began:7.2f} s")
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=["run", "new-slot", "larger", "compiling", "commands", "ui"])
    parser.add_argument("posts", type=Path)
    for name in ("peer", "places", "larger", "areas"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--years", type=float, help="Spread a sample of the posts evenly over so many years.")
    parser.add_argument("--sample", type=int, default=50_000)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--release", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    needed = {"run": "peer", "larger": "larger", "commands": "areas"}.get(options.work)
    if needed and not getattr(options, needed):
        parser.error(f"{options.work} needs --{needed}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder:
        getattr(Bench(options, Path(folder)), options.work.replace("-", "_"))()


if __name__ == "__main__":
    main()
