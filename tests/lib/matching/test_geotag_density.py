import numpy as np
import pytest

from pgent_lib.core.kernels import fast_kernel
from pgent_lib.matching.ranker import geotag_density as gd


@fast_kernel
def add_and_look_up(density, geotags, points, shares):
    for at in range(len(geotags)):
        gd.add_geotag(density, geotags[at, 0], geotags[at, 1], 1.0, 1 << gd.EVER)
    for at in range(len(points)):
        shares[at] = gd.share_near(density, points[at, 0], points[at, 1], gd.EVER)


@pytest.mark.parametrize("geotags", [0, 300])
def test_a_share_counts_the_geotags_within_500_m_and_no_others_in_a_box_of_any_size(geotags):
    rng = np.random.default_rng(0)
    towns = 102_400 * rng.integers(-20, 20, (6, 2))
    tagged = towns[rng.integers(3, size=geotags)] + rng.normal(0, 700, (geotags, 2))
    points = towns[rng.integers(6, size=2000)] + 100.0 * rng.integers(-25, 25, (2000, 2))
    density, shares = gd.empty_density(*tagged.T), np.empty(len(points))
    add_and_look_up(density, tagged, points, shares)

    squared = ((points[:, None] - tagged) ** 2).sum(axis=2)
    expected = ((580**2 - squared) / (580**2 - 420**2)).clip(0, 1).sum(axis=1) / (geotags + 10)
    assert shares == pytest.approx(expected, abs=0.002)
    assert not shares[expected == 0].any()
    assert gd.shares_near(density, *points.T) == pytest.approx(shares)
    assert density.sums.nbytes < 1_000_000
