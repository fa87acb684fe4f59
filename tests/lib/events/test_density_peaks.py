import numpy as np
import pytest

from pgent_lib.events.seeds import find_peaks, knee


def by_definition(x, y, eps, cover_share, max_peaks):
    """Equations 4 to 9 with a full matrix, on the merged points."""
    side = eps / 10
    cells, cell_of, weight = np.unique(
        np.floor(np.column_stack([y, x]) / side), axis=0, return_inverse=True, return_counts=True
    )
    distance = np.sqrt(((cells[:, None] - cells) ** 2).sum(axis=2))
    cutoff = next((d for d in range(1, 10) if weight @ (distance <= d) @ weight >= 0.02 * len(x) ** 2), 10)
    rho = (distance <= cutoff) @ weight
    densest_first = np.argsort(-rho, kind="stable")
    delta = np.empty(len(cells))
    for rank, cell in enumerate(densest_first):
        delta[cell] = distance[cell, densest_first[:rank]].min() if rank else distance[cell].max()
    gamma = rho * delta
    peaks = [cell for cell in range(len(cells)) if cell == densest_first[0] or (rho[cell] >= 3 and delta[cell] >= 2)]
    peaks = sorted(peaks, key=lambda cell: -gamma[cell])[: min(max_peaks, max(len(x) // 3, 1))]
    count = knee(gamma[peaks])
    while count < len(peaks) and weight[(distance[peaks[:count]] <= 10).any(axis=0)].sum() < cover_share * len(x):
        count += 1
    return [(x[cell_of == c].mean(), y[cell_of == c].mean(), rho[c], delta[c] * side) for c in peaks[:count]]


@pytest.mark.parametrize("seed", range(20))
def test_equals_the_definitions_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    size, venues = rng.integers(1, 600), rng.uniform(-6000, 6000, (rng.choice([1, 5, 80]), 2))
    scatter = rng.choice([0, 100, 900][seed % 3 :], size)[:, None] * rng.normal(size=(size, 2))
    x, y = (venues[rng.integers(len(venues), size=size)] + scatter).T
    options = {"eps": rng.choice([200, 500]), "cover_share": rng.choice([0, 0.6, 0.9]), "max_peaks": 25}

    peaks = np.column_stack(find_peaks(x, y, **options))
    np.testing.assert_allclose(peaks, by_definition(x, y, **options), atol=0.01)
    order = rng.permutation(size)
    np.testing.assert_array_equal(np.column_stack(find_peaks(x[order], y[order], **options)), peaks)


def test_all_posts_at_one_coordinate_give_one_peak():
    peaks = find_peaks(np.full(1000, 12.5), np.full(1000, -7.0), eps=500, cover_share=0.9, max_peaks=300)
    assert np.column_stack(peaks).tolist() == [[12.5, -7, 1000, 0]]


def test_finds_every_planted_place():
    rng = np.random.default_rng(0)
    venues = np.array([(east, north) for east in range(0, 9000, 3000) for north in range(0, 9000, 3000)])
    x, y = (venues.repeat(300, axis=0) + rng.normal(0, 100, (2700, 2))).T
    peaks = find_peaks(x, y, eps=500, cover_share=0.9, max_peaks=300)
    assert len(peaks.x) == 9
    assert np.hypot(venues[:, :1] - peaks.x, venues[:, 1:] - peaks.y).min(axis=1).max() < 150


@pytest.mark.parametrize(
    ("gamma", "count"), [([10, 9, 8, 7, 1, 0.9, 0.8], 4), ([5, 5, 5, 1, 1], 3), ([3, 2], 2), ([], 0)]
)
def test_knee_is_the_last_before_the_steepest_drop(gamma, count):
    assert knee(np.array(gamma, float)) == count
