import numpy as np
import polars as pl
import pytest

from pgent_lib.heatmap.published import Nodes, lattice
from pgent_lib.heatmap.recipient import confidence, prorate, vote
from pgent_lib.heatmap.series import TreeShape
from pgent_lib.heatmap.tree import Level, fan_out, make_consistent


def nodes(*rows):
    """Rows of level, box, n and s, with a variance of 1 on n and 100 on s."""
    level, boxes, people, total = map(np.array, zip(*rows, strict=True))
    ones = np.ones(len(rows))
    return Nodes(level, level == level.max(), boxes.astype(float), people, ones, total, 100 * ones)


FIGURE_5 = nodes((1, (0, 0, 1, 1), 30, 1050), (2, (0, 0, 0.5, 0.5), 20, 1700), (3, (0, 0, 0.25, 0.25), 8, 800))


def test_figure_5_one_negative_and_two_positive_votes_mark_the_cell():
    above, voted = vote(FIGURE_5, 80, 8, "ratio")
    assert voted.all()
    assert above[:2, :2].all()
    assert above.sum() == 4  # one vote in two is no majority
    assert not vote(FIGURE_5, 80, 49, "ratio")[0][13:].any()


@pytest.mark.parametrize(
    ("rule", "threshold", "cells"),
    [("one", 80, 16), ("two", 80, 4), ("weighted", 80, 4), ("one", 90, 4), ("two", 90, 0), ("ratio", 90, 0)],
)
def test_the_variants_on_figure_5(rule, threshold, cells):
    assert vote(FIGURE_5, threshold, 8, rule)[0].sum() == cells


def test_a_sure_vote_outweighs_two_doubtful_ones():
    tree = nodes((1, (0, 0, 1, 1), 4, 310), (2, (0, 0, 1, 1), 4, 310), (3, (0, 0, 1, 1), 100, 10_000))
    mean, variance = 100 * (1 + 1 / 100**2), (100 + 100**2) / 100**2
    assert confidence(tree, 80)[2] == pytest.approx((mean - 80) ** 2 / (variance + (mean - 80) ** 2))
    assert vote(tree, 80, 1, "weighted")[0].all()
    assert not vote(tree, 80, 1, "ratio")[0].any()


def test_votes_are_prorated_by_overlap_and_empty_nodes_abstain():
    strips = nodes(
        (1, (0, 0, 0.3, 1), 9, 900),
        (1, (0.3, 0, 0.4, 1), 9, 0),
        (1, (0.4, 0, 0.5, 1), 9, 0),
        (1, (0.5, 0, 1, 1), -2, -900),
    )
    above, voted = vote(strips, 80, 2, "ratio")
    assert above.tolist() == voted.tolist() == [[True, False]] * 2
    assert prorate(strips.boxes, strips.people, 5)[0] == pytest.approx(np.array([6, 12, 8.6, -0.8, -0.8]) / 5)


def test_fan_out_follows_the_formula_and_the_stop_rule():
    shape = TreeShape(alpha=0.2, beta=0.5, max_fan_out=4)
    people, total = np.array([2.9, 3, 4, 10, 1000, 5]), np.array([50, 0, 0, 8, 0, -9])
    assert fan_out(people, total, 0.5, shape).tolist() == [0, 1, 2, 4, 4, 0]


def test_consistency_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    layout = [([0], [False]), ([0] * 3, [False, True, False]), ([0, 0, 2, 2, 2], [True] * 5)]
    levels = [
        Level(lattice(1, len(leaf)), np.array(parents), np.array(leaf), *rng.uniform(1, 9, (2, len(leaf), 2)))
        for parents, leaf in layout
    ]
    # Each node as a sum of the six leaves.
    design = np.array([[1] * 6, [0, 1, 1, 0, 0, 0], [1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1], *np.eye(6)[1:]])

    def stacked(name):
        return np.concatenate([getattr(level, name) for level in levels])[:, 1]

    means, variances = stacked("means"), stacked("variances")
    covariance = design @ np.linalg.inv(design.T / variances @ design) @ design.T
    make_consistent(levels)
    assert stacked("means") == pytest.approx(covariance @ (means / variances))
    assert stacked("variances") == pytest.approx(covariance.diagonal())


@pytest.mark.parametrize("max_fan_out", [2, 3])
def test_without_noise_each_node_counts_the_people_in_its_box(release, no_noise, max_fan_out):
    lon, lat = np.random.default_rng(0).random((2, 400)) ** 3 * 0.6
    cells = release(lon, lat, 0.25, method="tree", tree={"depth": 4, "max_fan_out": max_fan_out}).cells
    for cell in cells.iter_rows(named=True):
        inside = (cell["west"] <= lon) & (lon < cell["east"]) & (cell["south"] <= lat) & (lat < cell["north"])
        assert (cell["people"], cell["value_sum"]) == pytest.approx((inside.sum(), inside.sum() / 4))
    leaves = cells.filter("is_leaf")
    assert leaves["level"].min() < leaves["level"].max() == 4
    assert ((leaves["east"] - leaves["west"]) * (leaves["north"] - leaves["south"])).sum() == pytest.approx(1)


def test_noisy_leaves_add_up_to_the_root(release):
    cells = release(*np.random.default_rng(0).random((2, 400)), 0.5, method="tree").cells
    root, leaves = (
        cells.filter(rows).select("people", "value_sum").sum() for rows in (pl.col("level") == 1, "is_leaf")
    )
    assert leaves.row(0) == pytest.approx(root.row(0))
    assert root["people"].item() != 400
