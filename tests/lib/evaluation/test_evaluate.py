import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.cluster import DBSCAN

from pgent_lib import synthetic
from pgent_lib.catalog.evaluation import TABLES
from pgent_lib.core.posts import prepare_posts
from pgent_lib.evaluation.baselines import guess_with_baselines
from pgent_lib.evaluation.evaluate import EPSILONS, changed, dbscan, evaluate
from pgent_lib.evaluation.holdout import MAX_TEST_POSTS_PER_AUTHOR, TooFewGeotagsError, make_holdouts
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.privacy.menu import choose_menus, menu_size
from pgent_lib.settings import Settings

SETTINGS = Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})


@pytest.fixture(scope="module")
def posts():
    return prepare_posts(synthetic.make_city(days=12), synthetic.ZONE)


@pytest.fixture(scope="module")
def evaluation(posts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgent_lib.evaluation.holdout.MAX_GEOTAGS_IN_FOLDS", 5_000)  # two folds are quicker than seven
        return evaluate(posts, SETTINGS, sweeps=True)


def series_of(evaluation, experiment, method, metric):
    rows = evaluation.experiments.filter(experiment=experiment, method=method, metric=metric)
    return dict(rows.select("setting", "value").rows())


def test_no_stage_sees_a_hidden_geotag(posts):
    holdout = make_holdouts(posts.with_columns(tag_name=pl.lit("the answer")), SETTINGS)[-1]
    assert holdout.posts.join(holdout.test_posts, on="post_id", how="semi")["tag_name"].count() == 0
    assert not set(holdout.test_posts["post_id"]) & set(holdout.geotags["post_id"])
    known = holdout.test_posts.join(holdout.geotags, on="user_id").filter(pl.col("slot_right") <= pl.col("slot"))
    assert set(known["post_id"]) == set(holdout.test_posts.filter(stranger=False)["post_id"])
    assert set(holdout.test_posts["post_id"]) <= set(holdout.posts["post_id"])
    assert holdout.posts["lat"].count() == 0
    assert "true_lat" not in holdout.posts
    assert holdout.test_posts["user_id"].value_counts()["count"].max() <= MAX_TEST_POSTS_PER_AUTHOR


def test_each_fold_hides_other_authors_and_no_bot_is_asked_about(posts):
    holdouts = make_holdouts(posts, changed(SETTINGS, "not_places", bots=("synthetic_600",)))
    unknown = [set(holdout.test_posts["user_id"]) - set(holdout.geotags["user_id"]) for holdout in holdouts]
    assert len(holdouts) > 1
    assert len(set.union(*unknown)) > 0.9 * sum(map(len, unknown))
    assert not any(holdout.test_posts["text"].str.starts_with("Weather station").any() for holdout in holdouts)


def test_strangers_weigh_as_they_do_among_the_posts_to_place(posts):
    ever, so_far = pl.col("lat").count().over("user_id"), pl.col("lat").is_not_null().cum_sum().over("user_id")
    by_strangers = posts.sort("slot", "lat", nulls_last=True).filter(pl.col("lat").is_null(), so_far == 0)
    expected = len(by_strangers) / posts["lat"].null_count()
    testable = posts.filter(ever > 0)
    for given in (posts, testable):
        holdouts = make_holdouts(given, SETTINGS, more_strangers=len(posts) - len(given))
        shares = dict(holdouts[0].test_posts.select("stranger", "share").rows())
        assert shares == pytest.approx({True: expected, False: 1 - expected})


def test_baselines_repeat_in_any_row_order_and_know_no_later_place(posts):
    holdout = make_holdouts(posts, SETTINGS)[0]
    shuffled = make_holdouts(posts.sample(fraction=1, shuffle=True, seed=0), SETTINGS)[0]
    first_slot = holdout.test_posts.filter(slot=holdout.slots[0]).select("post_id")
    moved = pl.when(pl.col("slot") >= holdout.slots[0]).then(-37.99).otherwise("lat").alias("lat")
    again = guess_with_baselines(shuffled, SETTINGS)
    misled = guess_with_baselines(holdout._replace(geotags=holdout.geotags.with_columns(moved)), SETTINGS)
    for baseline, guesses in guess_with_baselines(holdout, SETTINGS).items():
        assert_frame_equal(guesses, again[baseline], check_row_order=False, check_exact=True)
        early = (frame.join(first_slot, on="post_id") for frame in (guesses, misled[baseline]))
        assert_frame_equal(*early, check_row_order=False)


def test_every_method_is_scored_and_evidence_beats_chance(evaluation):
    assert [frame.schema for frame in evaluation] == [table.schema() for table in TABLES]
    scores = evaluation.scores.filter(metric="hit_500m")
    hits = dict(scores.filter(author_group="all").select("method", "value").rows())
    informed = {"ranker", "paper", "grid", "usual_place", "neighbour_vote"}
    assert set(hits) == informed | {"random_cell", "busiest_place"}
    assert min(hits[method] for method in informed) > hits["random_cell"]
    assert hits["ranker"] > max(hits["paper"], hits["usual_place"], hits["busiest_place"])
    assert scores.filter(method="usual_place", author_group="strangers")["value"].item() == 0
    assert scores.select(pl.col("value").is_between("low", "high").all()).item()


def test_more_privacy_and_higher_thresholds_cost_recall(evaluation):
    for mechanism in ("release", "alpha_set"):
        agreement = series_of(evaluation, "epsilon", mechanism, "agreement_500m")
        assert tuple(agreement) == EPSILONS
        assert agreement[10] > agreement[0.01]
    by_alpha = series_of(evaluation, "alpha", "alpha_set", "average_distance_error_m")
    assert by_alpha[0.5] < by_alpha[0.01]
    recalls = list(series_of(evaluation, "threshold_percent", "paper", "recall").values())
    assert recalls == sorted(recalls, reverse=True)
    assert recalls[0] > recalls[-1]


def test_a_small_epsilons_menu_is_the_start_of_a_large_ones_as_the_experiment_assumes(posts):
    holdout = make_holdouts(posts, SETTINGS)[0]
    clusters = find_slot_events(holdout.geotags, holdout.slots, SETTINGS).clusters
    strong, weak = (changed(SETTINGS, "privacy", epsilon=epsilon) for epsilon in (1, 10))
    short, long = (choose_menus(holdout.geotags, clusters, holdout.slots, settings) for settings in (strong, weak))
    assert 0 < len(short) < len(long)
    assert_frame_equal(short, long.filter(pl.col("place") <= menu_size(strong.privacy)))


def test_sweeps_vary_keywords_and_clustering(evaluation):
    recall = series_of(evaluation, "keyword_share", "paper", "recall")
    assert recall[1] > recall[0.1]
    for method in ("seeded", "unseeded", "dbscan"):
        clusters = series_of(evaluation, "cluster_min_authors", method, "clusters")
        assert clusters[2] > clusters[20]
        assert len(series_of(evaluation, "cluster_points", method, "seconds")) == 4


@pytest.mark.parametrize("least", [1, 3, 6])
def test_the_baseline_dbscan_agrees_with_scikit_learn(least):
    points = np.random.default_rng(least).uniform(0, 1000, (600, 3))
    labels, reference = dbscan(points, eps=90, tau=90, min_authors=least), DBSCAN(90, min_samples=least).fit(points)
    cores = reference.core_sample_indices_
    assert ((labels < 0) == (reference.labels_ < 0)).all()
    pairs = set(zip(labels[cores], reference.labels_[cores], strict=True))
    assert len(pairs) == len(set(labels[cores])) == reference.labels_.max() + 1 > 1


@pytest.mark.parametrize("rows", [0, 3, 200])
def test_too_few_geotags_are_refused_with_the_remedy(posts, rows):
    with pytest.raises(TooFewGeotagsError, match=r"Too few geotags.*Ingest more"):
        evaluate(posts.head(rows), SETTINGS)
