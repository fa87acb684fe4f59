import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from pgent_lib.report.words import g_statistic, telling_words


def test_the_statistic_is_scipys_g_for_a_word_that_the_group_uses_more():
    rng = np.random.default_rng(0)
    for size, others in rng.integers(5, 500, (50, 2)):
        users, other_users = rng.integers(1, size), rng.integers(0, others)
        table = [[users, size - users], [other_users, others - other_users]]
        expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        found = g_statistic(*np.array([users, size, other_users, others], float))
        assert found == pytest.approx(expected * (users / size > other_users / others), abs=1e-8)


def test_a_place_gets_the_words_of_many_of_its_authors_and_of_few_others():
    rows = [(n, "HTX needs boats, storm @helper #HoustonStrong" + " and diapers" * (n < 6)) for n in range(10)]
    rows += [(0, "HTX zorblat")] * 50 + [(1, "HTX zorblat")] * 50 + [(n, "what a storm") for n in range(10, 100)]
    posts = pl.DataFrame(rows, ["author", "text"], orient="row").with_row_index("post")
    mentions = posts.filter(pl.col("author") < 10).select("post", place=7, start=0, end=3)
    places = pl.select(place=7, field=pl.lit("text"), name=pl.lit("Houston"))
    assert telling_words(posts, mentions, places).rows() == [(7, ["boats", "needs", "diapers"])]
    assert telling_words(posts.clear(), mentions, places).is_empty()
