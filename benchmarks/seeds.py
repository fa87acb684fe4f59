"""Density seeds beside pydpc, which builds the full distance matrix.

    uv pip install pydpc
    python benchmarks/seeds.py

Both find densities, separations and peaks of the same generated city. P-GENT first merges points into 50 m cells.
Times are CPU seconds, and pydpc needs several gigabytes.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable

import numpy as np

from pgent_lib.events.seeds import Peaks, find_peaks


def make_points(size: int) -> np.ndarray:
    """Metres in a city 40 km wide: 300 places of very different popularity, and a tenth of the points anywhere."""
    rng = np.random.default_rng(0)
    places, popularity = rng.normal(0, 6000, (300, 2)), 1 / np.arange(1, 301)
    points = places[rng.choice(300, size, p=popularity / popularity.sum())] + rng.normal(0, 150, (size, 2))
    points[::10] = rng.uniform(-20_000, 20_000, points[::10].shape)
    return points


def find_seeds(points: np.ndarray) -> Peaks:
    return find_peaks(points[:, 0], points[:, 1], eps=500, cover_share=0.9, max_peaks=300)


def seconds(work: Callable[[np.ndarray], object], points: np.ndarray, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work(points)
        times.append(time.process_time() - started)
    return min(times)


def measure(size: int) -> tuple[float, int, float]:
    """Seconds, seeds, and the peak memory of the whole process in megabytes."""
    points = make_points(size)
    result = seconds(find_seeds, points), len(find_seeds(points).x)
    return *result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_process:
        ours = {size: fresh_process.apply(measure, [size]) for size in (20_000, 1_000_000)}
    import pydpc

    peer = seconds(lambda points: pydpc.Cluster(points, autoplot=False), make_points(20_000), repeats=1)
    print(f"{'points':>10} {'seeds':>6} {'seconds':>8} {'peak MB':>8} {'pydpc s':>8} {'speed-up':>9}")
    for size, (taken, seeds, megabytes) in ours.items():
        beside = f" {peer:8.2f} {peer / taken:8.0f}x" if size == 20_000 else ""
        print(f"{size:10,} {seeds:6} {taken:8.3f} {megabytes:8.0f}{beside}")


if __name__ == "__main__":
    main()
