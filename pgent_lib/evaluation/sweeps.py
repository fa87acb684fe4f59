"""The paper's timed experiments, on keywords and on clustering. Times are CPU seconds."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pgent_lib.core.geometry import with_metres
from pgent_lib.core.posts import inside
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.evaluation.experiments import Row, changed, rows_of
from pgent_lib.evaluation.metrics import mark, precision_and_recall
from pgent_lib.evaluation.trial import Trial
from pgent_lib.events.keywords import find_burst_keywords, weigh_keywords
from pgent_lib.events.osp_cluster import NOISE, osp_cluster
from pgent_lib.events.seeds import find_peaks
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.matching.paper import best_events, match_events
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets
from pgent_lib.settings import Settings

KEYWORD_SHARES = (0.1, 0.2, 0.4, 0.6, 0.8, 1)
SIZE_SHARES = (0.125, 0.25, 0.5, 1)
CLUSTER_OPTIONS = {
    "cluster_eps_m": ("eps", (100, 250, 500, 750, 1000)),
    "cluster_min_authors": ("min_authors", (2, 3, 5, 10, 20, 70)),
    "cluster_omega": ("omega", (1, 2, 3)),
}
MAX_POINTS = 100_000  # DBSCAN keeps every neighbourhood in memory


def vary_keyword_share(trial: Trial, settings: Settings) -> Iterator[Row]:
    """The paper's matcher, with and without its mechanism, on the top share of each event's keywords (its Fig. 6)."""
    events = find_slot_events(trial.geotags, trial.slots, settings)
    keywords = find_burst_keywords(trial.geotags, events.clusters, settings)
    rng = np.random.default_rng(0)
    for share in KEYWORD_SHARES:
        top = changed(settings, "keywords", top_share=share)
        vectors = weigh_keywords(trial.geotags, events.clusters, keywords, top)
        started = time.process_time()
        matches = match_events(trial.questions, trial.geotags, events.clusters, vectors, top)
        guesses = best_events(matches, [0] * SLOTS_PER_DAY)
        matched = time.process_time()
        drawn = draw_from_alpha_sets(guesses, settings.paper, rng)
        for method, answers, ended in (("paper", guesses, matched), ("alpha_set", drawn, time.process_time())):
            results = precision_and_recall(mark(trial.questions, answers)) | {"seconds": ended - started}
            yield from rows_of("keyword_share", method, share, results)


def vary_clustering(trial: Trial, settings: Settings) -> Iterator[Row]:
    """OSP-Cluster with and without seeds, beside DBSCAN, on the latest geotags taken as one slot (its Fig. 8)."""
    geotags = with_metres(trial.geotags.filter(inside(settings.city.area)).tail(MAX_POINTS), settings.city.area)
    columns = [pl.col("x", "y").round(), pl.col("created_at").dt.epoch("s"), pl.col("user_id").rank("dense")]
    points = geotags.select(columns).cast(pl.Int64).to_numpy()
    own, seeding = settings.clusters, settings.seeds
    x, y = geotags["x"].to_numpy(), geotags["y"].to_numpy()
    peaks = find_peaks(x, y, eps=own.eps_m, cover_share=seeding.cover_share, max_peaks=seeding.max_seeds)
    seeds = np.rint(np.column_stack([peaks.x, peaks.y])).astype(np.int64)
    methods: dict[str, Callable[..., np.ndarray]] = {
        "seeded": partial(osp_cluster, seeds=seeds),
        "unseeded": osp_cluster,
        "dbscan": dbscan,
    }
    usual: dict[str, Any] = {"eps": own.eps_m, "tau": own.tau_seconds, "omega": own.omega, "merge": own.merge_m}
    usual["min_authors"] = 3 if own.min_authors == "auto" else own.min_authors

    sizes = [max(int(len(points) * share), 1) for share in SIZE_SHARES]
    runs = [("cluster_points", size, points[-size:], usual) for size in sizes]
    for experiment, (option, values) in CLUSTER_OPTIONS.items():
        runs += [(experiment, value, points, usual | {option: value}) for value in values]
    for method, cluster in methods.items():
        cluster(points[-sizes[0] :], **usual)  # loads compiled code
        for experiment, value, sample, options in runs:
            started = time.process_time()
            labels = cluster(sample, **options)
            results = {"seconds": time.process_time() - started, "clusters": len(np.unique(labels[labels != NOISE]))}
            yield from rows_of(experiment, method, value, results)


def dbscan(points: np.ndarray, *, eps: float, tau: int, min_authors: int, **_: Any) -> np.ndarray:
    """Plain DBSCAN in space and time, where `tau` is as far as `eps`. It counts posts, not authors."""
    scaled = (points[:, :3] - points[0, :3]) * [1, 1, eps / tau]
    pairs = KDTree(scaled).query_pairs(eps, output_type="ndarray")
    is_core = np.bincount(pairs.ravel(), minlength=len(points)) + 1 >= min_authors
    links = pairs[is_core[pairs].all(axis=1)]
    graph = sparse.coo_array((np.ones(len(links), bool), links.T), shape=(len(points), len(points)))
    labels = np.where(is_core, connected_components(graph, directed=False)[1], NOISE)
    for core, border in (pairs.T, pairs.T[::-1]):
        reached = is_core[core] & ~is_core[border]
        labels[border[reached]] = labels[core[reached]]
    return labels
