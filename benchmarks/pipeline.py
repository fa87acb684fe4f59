"""The whole pipeline beside a peer script, through each interface.

    uv pip install sparse-dot-topn
    python benchmarks/pipeline.py PEER.py POSTS.parquet --timezone Africa/Nairobi [--larger MORE.parquet]

The peer is called as `PEER.py POSTS.parquet GUESSES.parquet`. Times include start-up, but no compiling.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from processes import PGENT, timed

PORT = 3917
LAUNCH = "mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) { __typename } }"
LIBRARY = "import sys, polars, pgent_lib; pgent_lib.geocode(polars.read_parquet(sys.argv[1]))"
SQL = """import sys, duckdb; duckdb.connect(sys.argv[1], read_only=True).sql(
    'SELECT hour(created_at), count(*) FROM confident_geocodes JOIN posts USING (post_id) GROUP BY 1').fetchall()"""
# In another process, since a child's peak memory starts at its parent's.
SPLIT = """import sys, polars as pl; from pgent_lib.posts import slot_at
posts = pl.read_parquet(sys.argv[1]); slot = slot_at(posts['created_at'], sys.argv[2]); last = slot.unique().sort()[-2]
posts.filter(slot < last).write_parquet(sys.argv[3]); posts.filter(slot == last).write_parquet(sys.argv[4])"""


def graphql(query: str, **variables: object) -> dict:
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{PORT}/graphql", body, {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))["data"]


def backfill_in_ui(home: Path) -> float:
    """Seconds from the request that the UI's launch button sends until the run has succeeded."""
    with subprocess.Popen([PGENT, "ui", "--port", str(PORT), "--home", home], stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(20)
            nodes = graphql("{ assetNodes { assetKey { path } jobNames } }")["assetNodes"]
            assets = [node["assetKey"] for node in nodes if "backfill" in node["jobNames"]]
            start = time.perf_counter()
            graphql(LAUNCH, p={"assetSelection": assets, "allPartitions": True})
            for _ in range(2000):
                time.sleep(0.5)
                runs = graphql("{ runsOrError { ... on Runs { results { status } } } }")["runsOrError"]["results"]
                if [run["status"] for run in runs] == ["SUCCESS"] * 2:  # the ingest and the backfill
                    return time.perf_counter() - start
            sys.exit("The backfill did not finish.")
        finally:
            server.send_signal(signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", type=Path)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--timezone", required=True)
    parser.add_argument("--larger", type=Path, help="A larger file over the same period.")
    arguments = parser.parse_args()
    posts, zone = arguments.posts, ("--timezone", arguments.timezone)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        full, grown = ("--home", folder / "full"), ("--home", folder / "grown")
        timed(PGENT, "demo", "--home", folder / "demo")
        costs = {}

        def measure(label: str, *command: object) -> None:
            costs[label] = timed(*command)
            print(
                f"{label:<26}{costs[label]}  {costs[label].wall_s / costs['pgent run'].wall_s:6.2f} of a run",
                flush=True,
            )

        measure("pgent run", PGENT, "run", posts, *zone, *full)
        measure("peer", sys.executable, arguments.peer, posts, folder / "guesses.parquet")
        earlier, newest = folder / "earlier.parquet", folder / "newest.parquet"
        timed(sys.executable, "-c", SPLIT, posts, arguments.timezone, earlier, newest)
        timed(PGENT, "run", earlier, *zone, *grown)
        measure("one new slot", PGENT, "run", newest, *grown)
        measure("nothing to do", PGENT, "run", *full)
        for command in ("status", "evaluate", "report"):
            measure(f"pgent {command}", PGENT, command, *full)
        print(f"{'  the report':<26}{(full[1] / 'report.html').stat().st_size / 1e6:7.2f} MB")
        measure("pgent --help", PGENT, "--help")
        measure("SQL: geocodes by hour", sys.executable, "-c", SQL, full[1] / "warehouse.duckdb")
        measure("pgent_lib.geocode", sys.executable, "-c", LIBRARY, posts)
        measure("pgent ingest", PGENT, "ingest", posts, *zone, "--home", folder / "ui")
        print(f"{'then a backfill in the UI':<26}{backfill_in_ui(folder / 'ui'):7.2f} s", flush=True)
        if arguments.larger:
            measure("pgent run, larger", PGENT, "run", arguments.larger, *zone, "--home", folder / "larger")


if __name__ == "__main__":
    main()
