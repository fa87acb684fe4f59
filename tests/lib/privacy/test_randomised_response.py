import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binomtest, chisquare

from pgent_lib.privacy.randomised_response import OTHER_WEIGHT, keep_probability, keep_weight, respond
from tests.audit import loss_lower_bound


@pytest.mark.parametrize("epsilon", ["0.000001", "0.01", "0.1", "0.5", "1", "2", "5", "10", "20"])
def test_the_ratio_of_weights_is_just_under_e_to_the_epsilon_in_exact_arithmetic(epsilon):
    below = sum(Fraction(epsilon) ** n / math.factorial(n) for n in range(150))  # a partial sum of the series
    assert keep_weight(float(epsilon)) <= below * OTHER_WEIGHT < keep_weight(float(epsilon)) + 1


@pytest.mark.parametrize(("epsilon", "places", "label"), [(0.5, 1, 0), (2, 4, 4), (5, 14, 3)])
def test_outcomes_have_the_stated_probabilities(epsilon, places, label):
    draws = respond(np.full(200_000, label), places, epsilon, np.random.default_rng(1).bytes)
    expected = np.full(places + 1, 1 / (math.exp(epsilon) + places))
    expected[label] *= math.exp(epsilon)
    assert keep_probability(epsilon, places) == pytest.approx(expected[label])
    assert chisquare(np.bincount(draws), expected * len(draws)).pvalue > 0.001


def test_the_largest_epsilon_and_menu_do_not_overflow():
    labels = np.arange(1001)
    assert (respond(labels, 1000, 20, np.random.default_rng(1).bytes) == labels).mean() > 0.99


def test_seeding_numpy_does_not_seed_the_draws():
    def draws():
        np.random.seed(0)
        return respond(np.zeros(500, int), 3, 0.5).tolist()

    assert draws() != draws()


def test_the_audit_bound_is_the_ratio_of_clopper_pearson_limits():
    limits = [binomtest(hits, 1000).proportion_ci(1 - 0.04 / 4) for hits in (900, 30)]
    bound = loss_lower_bound([900, 100], [30, 970], error_rate=0.04)
    assert bound == pytest.approx(math.log(limits[0].low / limits[1].high))
    assert loss_lower_bound([500, 500], [500, 500]) == 0
