import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from pgent_lib.evaluation import metrics, verdict

METRES_PER_DEGREE = 111_195


def marked_of(errors_m, confidences, authors=None, strangers_share=None):
    """None is a post without an answer. The first two posts are by strangers."""
    ids = [str(number) for number in range(len(errors_m))]
    questions = pl.DataFrame({"post_id": ids, "user_id": authors or ids, "true_lat": 0.0, "true_lon": 0.0})
    guesses = pl.DataFrame({"post_id": ids, "lat": errors_m, "lon": 0.0, "confidence": confidences})
    guesses = guesses.cast({"lat": pl.Float64, "confidence": pl.Float64}).drop_nulls()
    questions = questions.with_columns(stranger=pl.int_range(pl.len()) < 2)
    share = 2 / len(ids) if strangers_share is None else strangers_share
    questions = questions.with_columns(share=pl.when("stranger").then(share).otherwise(1 - share))
    return metrics.mark(questions, guesses.with_columns(pl.col("lat") / METRES_PER_DEGREE))


def values_of(marked, group="all"):
    return dict(metrics.score("m", marked).filter(author_group=group).select("metric", "value").rows())


EXAMPLE = marked_of([0, 400, 900, 100, 5000, None], [0.95, 0.85, 0.85, 0.5, 0.1, None])


def test_scores_of_a_worked_example():
    assert values_of(EXAMPLE) == pytest.approx(
        {
            "hit_500m": 3 / 6,
            "hit_1km": 4 / 6,
            "answered": 5 / 6,
            "precision": 3 / 5,
            "f1": 6 / 11,
            "median_error_m": 400,
            "recall_at_73": 3 / 6,
            "recall_at_92": 1 / 6,  # the two guesses at 0.85 come in together
            "calibration_error": (0.05 + 0.7 + 0.5 + 0.1) / 5,
        },
        rel=1e-4,
    )
    assert (values_of(EXAMPLE, "strangers")["hit_500m"], values_of(EXAMPLE, "returning")["hit_500m"]) == (1, 1 / 4)
    assert metrics.precision_and_recall(EXAMPLE) == pytest.approx({"precision": 3 / 5, "recall": 3 / 6, "f1": 6 / 11})


def test_curve_and_calibration_of_the_example():
    curve = [(0.95, 1, 1 / 6), (0.85, 2 / 3, 2 / 6), (0.5, 3 / 4, 3 / 6), (0.1, 3 / 5, 3 / 6)]
    np.testing.assert_allclose(metrics.curve("m", EXAMPLE)["confidence", "precision", "recall"], curve)
    bins = [(1, 0.1, 0, 1), (5, 0.5, 1, 1), (8, 0.85, 0.5, 2), (9, 0.95, 1, 1)]
    np.testing.assert_allclose(metrics.calibration("m", EXAMPLE).drop("method"), bins)


def test_a_share_counts_like_so_many_copies_of_the_posts():
    errors, confidences = [9000, 100, 0, 0, None], [0.6, 0.3, 0.9, 0.8, None]
    weighted = marked_of(errors, confidences, strangers_share=12 / 15)
    copied = pl.concat([*[weighted.head(2)] * 6, weighted.tail(3)]).with_columns(stranger=False, share=1.0)
    assert values_of(weighted)["hit_500m"] == pytest.approx(0.8 * 1 / 2 + 0.2 * 2 / 3)
    assert values_of(weighted) == pytest.approx(values_of(copied))
    for summarise, columns in ((metrics.curve, ["precision", "recall"]), (metrics.calibration, ["hit_rate"])):
        np.testing.assert_allclose(*(summarise("m", marked)["confidence", *columns] for marked in (weighted, copied)))


def test_the_verdict_doubts_a_large_group_that_few_authors_stand_for():
    def doubt(posts, strangers_share):
        marked = marked_of([0, 9000] * (posts // 2), [0.5] * posts, strangers_share=strangers_share)
        return verdict.doubt(metrics.score("m", marked), "m")

    assert "authors with no geotag wrote 90.0% of the posts to place, and only 2" in doubt(400, 0.9)
    assert doubt(400, 0.005) is None


def test_a_precision_is_promised_only_where_its_whole_interval_reaches_it():
    errors, confidences = [0] * 40 + [9000] * 60, np.linspace(1, 0.01, 100)
    curves = metrics.curve("m", marked_of(errors, confidences))
    assert curves["confidence"].to_list() == [hundredths / 100 for hundredths in range(100, 0, -1)]
    found = verdict.confidence_for(curves, "m", 0.79)
    assert (found["confidence"], found["coverage"], found["posts"]) == pytest.approx((0.58, 0.43, 43))
    assert found["value"] > 0.9 > found["low"] >= 0.79
    assert verdict.confidence_for(curves, "m", 0.95) is None, "40 right of 40 do not prove 95%"

    by_three = metrics.curve("m", marked_of(errors, confidences, [str(number % 3) for number in range(100)]))
    assert verdict.confidence_for(by_three, "m", 0.5) is None
    sure = verdict.precision_at(by_three, "m", 0.7)
    assert (verdict.quoted(sure), verdict.sample(sure)) == ("44% to 100%", "a 95% interval, from 31 posts by 3 authors")


def test_right_guesses_for_the_few_who_geotag_promise_nothing_about_everyone_else():
    marked = marked_of([9000] * 2 + [0] * 200, [0.1] * 2 + [0.9] * 200, strangers_share=0.99)
    assert verdict.confidence_for(metrics.curve("m", marked), "m", 0.3) is None


def test_the_interval_is_wilsons():
    for hits, posts in ((81, 263), (0, 20), (29, 29)):
        scores = metrics.score("m", marked_of([0] * hits + [9000] * (posts - hits), [0.5] * posts))
        row = verdict.hit_rates(scores, "m")["all"]
        assert (row["low"], row["high"]) == pytest.approx(
            binomtest(hits, posts).proportion_ci(method="wilson"), abs=1e-4
        )


def test_no_answers_give_no_precision_and_no_curve():
    silent = marked_of([None] * 4, [None] * 4)
    values = values_of(silent)
    assert [values[name] for name in ("hit_500m", "recall_at_73", "precision", "median_error_m")] == [0, 0, None, None]
    assert metrics.curve("m", silent).is_empty()
    assert metrics.calibration("m", silent).is_empty()


def test_the_sample_of_an_interval_is_authors_not_posts():
    def width(authors):
        marked = marked_of([0] * 200 + [9000] * 200, [0.5] * 400, authors)
        low, high = metrics.score("m", marked).filter(author_group="all", metric="hit_500m")["low", "high"].row(0)
        return high - low

    assert width(None) == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.25)
    assert width([str(number // 25) for number in range(400)]) == pytest.approx(2 * 1.96 * 0.5 / 16**0.5, rel=0.25)
