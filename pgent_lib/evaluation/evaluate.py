"""Run the real stages on held-out geotags, and score the matchers, the baselines and the paper's experiments.

Each experiment (the paper's section IV) varies one setting. Times are CPU seconds.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pgent_lib.catalog.evaluation import EXPERIMENTS
from pgent_lib.core.geometry import HIT_M, distance_m, with_metres
from pgent_lib.core.posts import inside, week_start
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.evaluation.baselines import guess_with_baselines
from pgent_lib.evaluation.holdout import MAX_TEST_POSTS, Holdout, make_holdouts
from pgent_lib.evaluation.metrics import Evaluation, calibration, curve, precision_and_recall, score, weigh, with_errors
from pgent_lib.events.keywords import find_burst_keywords, weigh_keywords
from pgent_lib.events.osp_cluster import NOISE, osp_cluster
from pgent_lib.events.seeds import find_peaks
from pgent_lib.events.slot_events import SlotEvents, find_slot_events
from pgent_lib.matching.geocoding import fit_models, geocode, model_of
from pgent_lib.matching.paper import best_events, match_events
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets
from pgent_lib.privacy.draws import simulate_release
from pgent_lib.privacy.menu import choose_menus, menu_size
from pgent_lib.settings import Settings

MAX_DRAWS = 3  # of each mechanism, pooled where there are few test posts
_METHODS = "methods"  # the experiment that varies nothing
EPSILONS = (0.01, 0.1, 0.5, 1, 5, 10)
ALPHAS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
THRESHOLD_PERCENTS = (-20, -10, 0, 10, 20)

Row = tuple[str, str, float | None, str, float | None]  # of evaluation_experiments
Outcome = tuple[tuple[str, str, float | None], pl.DataFrame]  # experiment, method and setting, and scored test posts
KEYWORD_SHARES = (0.1, 0.2, 0.4, 0.6, 0.8, 1)
SIZE_SHARES = (0.125, 0.25, 0.5, 1)
CLUSTER_OPTIONS = {
    "cluster_eps_m": ("eps", (100, 250, 500, 750, 1000)),
    "cluster_min_authors": ("min_authors", (2, 3, 5, 10, 20, 70)),
    "cluster_omega": ("omega", (1, 2, 3)),
}
MAX_POINTS = 100_000  # DBSCAN keeps every neighbourhood in memory


def evaluate(
    posts: pl.DataFrame,
    settings: Settings,
    places: pl.DataFrame | None = None,
    *,
    more_strangers: int = 0,
    sweeps: bool = False,
) -> Evaluation:
    """Evaluate on the latest weeks of the posts. Nothing is released. `sweeps` adds the slow, timed experiments."""
    holdouts = make_holdouts(posts, settings, places, more_strangers)
    draws = max(min(MAX_TEST_POSTS // len(holdouts[0].test_posts), MAX_DRAWS) // len(holdouts), 1)
    pooled = defaultdict(list)
    for holdout in holdouts:
        for key, scored in _outcomes(holdout, places, settings, draws):
            pooled[key].append(scored)

    methods, rows = {}, []
    for (experiment, method, setting), parts in pooled.items():
        if experiment == _METHODS:
            methods[method] = pl.concat(parts)
        else:
            rows += rows_of(experiment, method, setting, utility(pl.concat(parts)))
    if sweeps:
        rows += [*vary_keyword_share(holdouts[0], settings), *vary_clustering(holdouts[0], settings)]
    scores, curves, bins = (
        pl.concat(summarise(method, scored) for method, scored in methods.items())
        for summarise in (score, curve, calibration)
    )
    return Evaluation(scores, curves, bins, pl.DataFrame(rows, EXPERIMENTS.schema(), orient="row"))


def _outcomes(holdout: Holdout, places: pl.DataFrame | None, settings: Settings, draws: int) -> Iterator[Outcome]:
    events, guesses, models = find_slot_events(holdout.geotags, holdout.slots, settings), {}, {}
    for method in ("ranker", "paper"):
        own = changed(changed(settings, "matching", method=method), "paper", threshold_percent=0)
        models[method] = fit_models(holdout.geotags, holdout.weeks, own, places)
        guesses[method] = geocode(holdout.posts, holdout.geotags, events, models[method], holdout.slots, own, places)
    for method, answers in (guesses | guess_with_baselines(holdout, settings)).items():
        answers = answers.select("post_id", "lat", "lon", pl.col("confidence").cast(pl.Float64))
        yield (_METHODS, method, None), with_errors(holdout.test_posts, answers)
    yield from vary_threshold(holdout, events, models["paper"], settings)
    yield from vary_privacy(holdout, events, guesses[settings.matching.method], settings, draws)


def rows_of(experiment: str, method: str, setting: float | None, results: Mapping[str, float | None]) -> list[Row]:
    return [(experiment, method, setting, metric, value) for metric, value in results.items()]


def changed(settings: Settings, section: str, **values: Any) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=values)})


def vary_threshold(holdout: Holdout, events: SlotEvents, models: pl.DataFrame, settings: Settings) -> Iterator[Outcome]:
    """The paper's matcher with no threshold, and with that of its `models` raised or lowered (its Fig. 7)."""
    paper = changed(settings, "matching", method="paper")
    matches = match_events(holdout.test_posts, holdout.geotags, events.clusters, events.vectors, paper)
    weeks = [
        (matches.filter(week_start() == week), np.array(model_of(models, week, paper)["thresholds"]))
        for week in holdout.weeks
    ]
    for percent in (None, *THRESHOLD_PERCENTS):
        factor = 0 if percent is None else 1 + percent / 100
        guesses = pl.concat(best_events(own, list(thresholds * factor)) for own, thresholds in weeks)
        passed = guesses.filter("above_threshold")
        yield ("threshold_percent", "paper", percent), with_errors(holdout.test_posts, passed)


def vary_privacy(
    holdout: Holdout, events: SlotEvents, geocodes: pl.DataFrame, settings: Settings, draws: int
) -> Iterator[Outcome]:
    """What the release and the paper's alpha-set mechanism leave of the same geocodes (its Fig. 4 and 5)."""
    rng, guesses = np.random.default_rng(0), geocodes.join(holdout.test_posts, on="post_id", how="semi").sort("post_id")

    def scored(drawn: pl.DataFrame) -> pl.DataFrame:
        paired = drawn.select("post_id", "lat", "lon").join(guesses["post_id", "lat", "lon"], on="post_id", how="left")
        moved = distance_m(*map(pl.col, ["lat", "lon", "lat_right", "lon_right"]))
        return with_errors(holdout.test_posts, paired.select("post_id", "lat", "lon", drawn=True, moved_m=moved))

    for experiment, values in (("epsilon", EPSILONS), ("alpha", ALPHAS)):
        for value in values:
            paper = changed(settings, "paper", **{experiment: value}).paper
            for _ in range(draws):
                yield (experiment, "alpha_set", value), scored(draw_from_alpha_sets(guesses, paper, rng))
    posts = holdout.posts.filter(pl.col("slot").is_in(holdout.slots))
    weakest = changed(settings, "privacy", epsilon=max(EPSILONS))
    longest = choose_menus(holdout.geotags, events.clusters, holdout.slots, weakest)
    for epsilon in EPSILONS:
        private = changed(settings, "privacy", epsilon=epsilon)
        menus = longest.filter(pl.col("place") <= menu_size(private.privacy))  # places are chosen greedily
        for _ in range(draws):
            yield ("epsilon", "release", epsilon), scored(simulate_release(posts, geocodes, menus, private, rng))


def utility(scored: pl.DataFrame) -> dict[str, float | None]:
    """Precision and recall. For a mechanism, also the share that it drew, and how far it moved their guesses."""
    results = precision_and_recall(scored)
    if "drawn" not in scored:
        return results
    weights, moved = weigh(scored), scored["moved_m"].to_numpy()
    results["drawn"] = weights @ scored["drawn"].is_not_null().to_numpy()
    weights, moved = weights[~np.isnan(moved)], moved[~np.isnan(moved)]
    names = "agreement_500m", "distance_at_70_m", "average_distance_error_m"
    if not len(moved):
        return results | dict.fromkeys(names)
    agreement, average = (np.average(values, weights=weights) for values in (moved <= HIT_M, moved))
    at_70 = np.quantile(moved, 0.7, weights=weights, method="inverted_cdf")
    return results | dict(zip(names, map(float, (agreement, at_70, average)), strict=True))


def vary_keyword_share(holdout: Holdout, settings: Settings) -> Iterator[Row]:
    """The paper's matcher, with and without its mechanism, on the top share of each event's keywords (its Fig. 6)."""
    events = find_slot_events(holdout.geotags, holdout.slots, settings)
    keywords = find_burst_keywords(holdout.geotags, events.clusters, settings)
    rng = np.random.default_rng(0)
    for share in KEYWORD_SHARES:
        top = changed(settings, "keywords", top_share=share)
        vectors = weigh_keywords(holdout.geotags, events.clusters, keywords, top)
        started = time.process_time()
        matches = match_events(holdout.test_posts, holdout.geotags, events.clusters, vectors, top)
        guesses = best_events(matches, [0] * SLOTS_PER_DAY)
        matched = time.process_time()
        drawn = draw_from_alpha_sets(guesses, settings.paper, rng)
        for method, answers, ended in (("paper", guesses, matched), ("alpha_set", drawn, time.process_time())):
            results = precision_and_recall(with_errors(holdout.test_posts, answers)) | {"seconds": ended - started}
            yield from rows_of("keyword_share", method, share, results)


def vary_clustering(holdout: Holdout, settings: Settings) -> Iterator[Row]:
    """OSP-Cluster with and without seeds, beside DBSCAN, on the latest geotags taken as one slot (its Fig. 8)."""
    geotags = with_metres(holdout.geotags.filter(inside(settings.city.area)).tail(MAX_POINTS), settings.city.area)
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
