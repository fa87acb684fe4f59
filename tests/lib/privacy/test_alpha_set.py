import datetime as dt

import numpy as np
import polars as pl
import pytest

from pgent_lib.privacy.alpha_set import SCHEMA, draw_from_alpha_sets
from pgent_lib.settings import PaperSettings


def draw(probabilities, copies=1, **settings):
    """Candidate i of each post lies at latitude i and longitude -i."""
    places = [list(range(len(own))) for own in probabilities]
    geocodes = pl.DataFrame(
        {"candidate_lats": places, "candidate_lons": places, "candidate_probabilities": probabilities}
    ).cast(pl.List(pl.Float32))
    geocodes = geocodes[np.tile(np.arange(len(geocodes)), copies)].with_columns(
        pl.col("candidate_lons") * -1,
        post_id=pl.int_range(pl.len()).cast(pl.String),
        slot=dt.datetime(2017, 4, 24, 10),
    )
    return draw_from_alpha_sets(geocodes, PaperSettings(**settings), np.random.default_rng(0))


@pytest.mark.parametrize(("epsilon", "sensitivity"), [(0.01, 1), (5, 1), (5, 0.5), (5000, 1)])
def test_draws_follow_equation_22_within_the_alpha_set(epsilon, sensitivity):
    drawn = draw([[0.6, 0.35, 0.05], [1.0]], 20_000, epsilon=epsilon, sensitivity=sensitivity)
    first = 1 / (1 + np.exp(-epsilon * 0.25 / (2 * sensitivity)))
    shares = np.bincount(drawn["lat"][::2].cast(int), minlength=3) / 20_000
    assert shares[:2] == pytest.approx([first, 1 - first], abs=0.015)
    assert shares[2] == 0
    assert set(drawn["lat"][1::2]) == {0}
    assert (drawn["lon"] == -drawn["lat"]).all()


@pytest.mark.parametrize(("alpha", "size"), [(0, 4), (0.1, 3), (0.3, 2), (0.31, 2), (0.6, 1), (0.9999999, 1)])
def test_the_set_is_the_shortest_prefix_that_reaches_one_minus_alpha(alpha, size):
    assert draw([[0.4, 0.3, 0.2, 0.1], [0.8, 0.6, 0.4, 0.2]], alpha=alpha)["set_size"].to_list() == [size, size]


def test_posts_with_too_few_candidates_are_skipped():
    assert draw([[1.0], [0.5, 0.5]], min_candidates=2)["post_id"].to_list() == ["1"]
    assert draw([[1.0]], min_candidates=2).schema == SCHEMA
