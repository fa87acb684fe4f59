"""Time of `pgent_lib.Geocoder`: fitting, one warm text, and batches.

python benchmarks/geocoder.py POSTS.parquet PLACES
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pgent_lib import Geocoder

SINGLES = 300


def seconds(work: Callable[[], Any]) -> tuple[float, float]:
    """Wall and CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    posts, geocoder = pl.read_parquet(sys.argv[1]), Geocoder()
    untagged = posts.filter(pl.col("lat").is_null())
    texts = untagged["text"]
    with tempfile.TemporaryDirectory() as folder:
        steps: dict[str, Callable[[], Any]] = {
            "fit": partial(geocoder.fit, posts, sys.argv[2]),
            "first text": partial(geocoder.predict, texts[0]),
            f"{len(texts):,} texts": partial(geocoder.predict, texts),
            f"{len(untagged):,} posts": partial(geocoder.predict, untagged),
            "one post": partial(geocoder.predict, untagged[-1]),
            "save": partial(geocoder.save, Path(folder, "model")),
            "load": partial(Geocoder.load, Path(folder, "model")),
        }
        for step, work in steps.items():
            print(f"{step}: " + "{:.2f} s, {:.2f} s of CPU".format(*seconds(work)))
    singles = 1000 * np.array([seconds(partial(geocoder.predict, text)) for text in texts.sample(SINGLES, seed=0)])
    for name, quantile in (("median", 0.5), ("95th percentile", 0.95)):
        print(
            f"one warm text, {name}: " + "{:.1f} ms, {:.1f} ms of CPU".format(*np.quantile(singles, quantile, axis=0))
        )


if __name__ == "__main__":
    main()
