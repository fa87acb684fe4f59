"""What `pgent evaluate` says of a thin archive, beside the truth.

    python benchmarks/evaluation.py CITY...

A city is a folder as `counts.py` reads it.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from counts import run
from processes import PGENT, timed

from pgent_assets import open_home
from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.evaluation.metrics import confidence_for, hit_rates, precision_at


def compare(city: Path, home: Path) -> None:
    run(city, home)
    timed(PGENT, "evaluate", "--home", home)
    scores, curves, geocodes = map(open_home(home).table, ("evaluation", "evaluation_curves", "geocodes"))
    guesses = geocodes.join(pl.read_parquet(city / "positions.parquet"), "post_id", suffix="_true")
    guesses = guesses.with_columns(hit=distance_m(*map(pl.col, ["lat", "lon", "lat_true", "lon_true"])) <= HIT_M)

    def truth(threshold: float) -> float:
        return guesses.filter(pl.col("confidence") >= threshold)["hit"].mean()

    for what, row, threshold in (
        ("hit rate", hit_rates(scores, "ranker")["all"], 0),
        ("precision at 0.7", precision_at(curves, "ranker", 0.7), 0.7),
    ):
        interval = f"{row['low']:.2f} to {row['high']:.2f}, by {row['authors']} authors"
        print(f"{city.name}, {what}: {interval}; truth {truth(threshold):.2f}")
    offers = {percent / 100: confidence_for(curves, "ranker", percent / 100) for percent in range(50, 100)}
    promises = [(precision, truth(row["confidence"])) for precision, row in offers.items() if row]
    kept = sum(real >= promised for promised, real in promises)
    print(f"{city.name}: {kept} of {len(promises)} promises kept; the highest and its truth: {promises[-1:]}")


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(folder), Path(scratch))
