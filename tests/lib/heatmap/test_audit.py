"""The guarantee, checked from outside on published cells, and from inside by adding up each measurement's loss."""

import datetime as dt
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from pgent_lib.heatmap.collector import from_readings, release_maps
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import noise
from tests.audit import loss_lower_bound

BOX, EPSILON, NOON = (0, 0, 1, 1), 1.5, dt.datetime(2024, 1, 1, 12)
HOME, AWAY = 0.1, 0.9


def sensor(**stated):
    return Series(bbox=BOX, range=(-7.5, -2.25), epsilon=EPSILON, **stated)


def readings(contributor, values, at=HOME):
    rows = pl.DataFrame({"value": values}, {"value": float})
    return rows.with_columns(user_id=pl.lit(contributor), time=NOON, lat=at, lon=at, start=0)


def holds(at):
    return (pl.col("west") <= at) & (at < pl.col("east")) & (pl.col("south") <= at) & (at < pl.col("north"))


def in_cell(column, at):
    """The first match is the root of a tree."""
    return column.filter(holds(at)).first()


def added(series, value):
    return series, *(from_readings(readings("a", values), series) for values in ([value] * 1000, []))


people, value_sum = pl.col("people"), pl.col("value_sum")
excess = (value_sum + 7.5 * people) / 5.25
# Two neighbouring inputs, the outcome that best tells them apart, and trials enough to catch twice the loss.
CASES = {
    "highest value": (*added(sensor(), 1e12), in_cell(excess, HOME) > 0.9995, 1000),
    "lowest value": (*added(sensor(cells=1), -np.inf), in_cell(people - excess, HOME) > 0.9995, 1000),
    "tree": (
        *added(sensor(method="tree", tree={"alpha": 0.98, "beta": 0.02, "depth": 2}), 1e12),
        in_cell(excess, HOME) > 1,
        1000,
    ),
}


def audited_loss(series, one, other, outcome, trials):
    counts = []
    for contributions in (one, other):
        repeated = contributions.drop("start").join(pl.DataFrame({"start": range(trials)}), how="cross")
        cells = release_maps(repeated, [range(start, start + 1) for start in range(trials)], series, "UTC").cells
        seen = cells.group_by("slot").agg(seen=outcome)["seen"].sum()
        counts.append([seen, trials - seen])
    return loss_lower_bound(*counts, error_rate=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_the_audit_passes(case):
    assert 0 < audited_loss(*CASES[case]) <= EPSILON


@pytest.mark.parametrize("case", CASES)
def test_the_audit_fails_when_the_noise_is_halved(case, monkeypatch):
    real = noise._discrete_laplace
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: real(scale / 2))
    assert audited_loss(*CASES[case]) > EPSILON


@pytest.mark.parametrize("stated", [{}, {"method": "tree"}, {"method": "tree", "tree": {"max_fan_out": 4, "depth": 3}}])
@pytest.mark.parametrize("at", [HOME, AWAY, 1.0])
def test_the_same_noisy_answers_give_the_same_release_at_a_loss_of_exactly_epsilon(stated, at, monkeypatch):
    """So the shape depends on noisy values alone, and short and long paths of the tree both spend the whole budget."""
    series, rng = sensor(**stated), np.random.default_rng(1)
    crowd = pl.DataFrame({"start": 0, "lat": rng.random(500) / 3, "lon": rng.random(500) / 3, "value": -4.0})
    real, transcript, losses = noise._discrete_laplace, [], []

    def record(scale, sums):
        transcript.append((scale, sums, real(scale)(sums)))
        return transcript[-1][2]

    def replay(scale, sums):
        earlier_scale, earlier_sums, answers = transcript[len(losses)]
        assert scale == earlier_scale
        losses.append(sum(abs(a - b) for a, b in zip(sums, earlier_sums, strict=True)) / Fraction(scale))
        return answers

    releases = []
    for answer, extra in ((record, []), (replay, [1e12] * 1000)):
        monkeypatch.setattr(noise, "_discrete_laplace", lambda scale, answer=answer: lambda sums: answer(scale, sums))
        everyone = pl.concat([crowd, from_readings(readings("a", extra, at), series)], how="vertical_relaxed")
        releases.append(release_maps(everyone, [range(1)], series, "UTC"))
    assert all(first.equals(second) for first, second in zip(*releases, strict=True))
    assert EPSILON - 1e-9 < sum(losses) <= EPSILON


def test_the_stated_variance_is_the_noise_s():
    noisy, variance = noise.measure(np.zeros(20_000, int), 1, Fraction(2))
    assert noisy.var() == pytest.approx(variance, rel=0.12)  # the continuous formula gives 38% more
    assert not np.array_equal(noisy[:1000], noise.measure(np.zeros(1000, int), 1, Fraction(2))[0])
