"""OSP-Cluster beside two DBSCANs, on a million points in crowds.

    uv pip install scikit-learn dbscan
    python benchmarks/clusters.py

The peers get x, y and time scaled so that tau equals Eps. Their neighbourhood is a ball where OSP-Cluster's is a
cylinder, and they count posts where it counts authors, so the clusters are similar but not the same. OSP-Cluster and
scikit-learn use one core here, and the `dbscan` package uses all. The four weeks are one slot, so the centroid merge,
which would join a venue's crowds of different days, runs with a distance of 0. Finding the seeds is not timed.
"""

import time
from collections.abc import Callable
from functools import partial

import dbscan
import numpy as np
import sklearn.cluster

from pgent_lib.events.osp_cluster import osp_cluster
from pgent_lib.events.seeds import find_peaks

POINTS, CROWDS, DAYS = 1_000_000, 5_000, 28
EPS_M, TAU_S = 500, 900


def make_points() -> np.ndarray:
    """Rows of x, y, time and author: crowds at 300 venues, and a tenth of the points anywhere at any time."""
    rng = np.random.default_rng(0)
    venues = rng.normal(0, 6000, (300, 2))
    crowds = np.column_stack([venues[rng.integers(300, size=CROWDS)], rng.uniform(0, DAYS * 86_400, CROWDS)])
    points = crowds[rng.integers(CROWDS, size=POINTS)] + rng.normal(0, [150, 150, 900], (POINTS, 3))
    points[::10] = rng.uniform([-20_000, -20_000, 0], [20_000, 20_000, DAYS * 86_400], points[::10].shape)
    return np.column_stack([points[points[:, 2].argsort()], rng.integers(200_000, size=POINTS)]).astype(np.int64)


def measure(cluster: Callable[[], np.ndarray], repeats: int) -> tuple[float, float, int]:
    """The best wall and CPU seconds, and the number of clusters."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        labels = cluster()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return *min(runs), len(np.unique(labels[labels >= 0]))


def main() -> None:
    points = make_points()
    scaled = points[:, :3] * [1, 1, EPS_M / TAU_S]
    peaks = find_peaks(points[:, 0] * 1.0, points[:, 1] * 1.0, eps=EPS_M, cover_share=0.9, max_peaks=300)
    seeds = np.rint(np.column_stack([peaks.x, peaks.y])).astype(np.int64)
    print(f"{'MinPts':>6} {'method':<24} {'clusters':>8} {'wall s':>7} {'CPU s':>6} {'wall / first':>13}")
    for least in (10, 70):
        ours = partial(osp_cluster, points, eps=EPS_M, tau=TAU_S, min_authors=least, omega=2, merge=0)
        results = {
            "OSP-Cluster, seeded": measure(partial(ours, seeds), 3),
            "OSP-Cluster, no seeds": measure(ours, 3),
            "dbscan package": measure(lambda least=least: dbscan.DBSCAN(scaled, EPS_M, least)[0], 3),
            "scikit-learn": measure(partial(sklearn.cluster.DBSCAN(EPS_M, min_samples=least).fit_predict, scaled), 1),
        }
        first = next(iter(results.values()))[0]
        for method, (wall, cpu, clusters) in results.items():
            print(f"{least:6} {method:<24} {clusters:8} {wall:7.2f} {cpu:6.2f} {wall / first:12.1f}x")


if __name__ == "__main__":
    main()
