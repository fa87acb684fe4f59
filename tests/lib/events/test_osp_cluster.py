import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from pgent_lib.events.osp_cluster import NOISE, connected_components, osp_cluster


def by_definition(points, seeds, *, eps, tau, min_authors, omega, merge):
    """Definitions 7 to 9 with full matrices."""

    def holds(centres):
        gaps = centres[:, None, :3] - points[None, :, :3]
        return (gaps[..., 0] ** 2 + gaps[..., 1] ** 2 <= eps**2) & (abs(gaps[..., 2]) <= tau)

    def crowded(centres):
        return centres[[len(set(points[held, 3])) >= min_authors for held in holds(centres)]]

    ticks = range(points[:, 2].min() // tau - 2, points[:, 2].max() // tau + 3)
    seeded = crowded(np.array([(*seed, tick * tau) for seed in seeds for tick in ticks], int).reshape(-1, 3))
    centres = np.vstack([seeded, crowded(points[~holds(seeded).any(axis=0), :3])])
    labels = np.full(len(points), NOISE)
    if len(centres) == 0:
        return labels
    held = holds(centres).astype(float)
    component = csgraph.connected_components(held @ held.T >= omega)[1]
    for row, (x, y, time, _) in enumerate(points):
        ranks = [
            ((cx - x) ** 2 + (cy - y) ** 2, abs(ct - time), ct, cx, cy, index)
            for index in np.flatnonzero(held[:, row])
            for cx, cy, ct in [centres[index]]
        ]
        labels[row] = component[min(ranks)[-1]] if ranks else NOISE
    found, compact = np.unique(labels[labels != NOISE], return_inverse=True)
    centroids = np.array([points[labels == label, :2].mean(axis=0) for label in found])
    close = np.linalg.norm(centroids[:, None] - centroids, axis=2) <= merge
    labels[labels != NOISE] = csgraph.connected_components(close)[1][compact]
    return labels


def partition(labels):
    return {frozenset(np.flatnonzero(labels == label)) for label in set(labels) - {NOISE}}


def random_case(seed):
    rng = np.random.default_rng(seed)
    size, span = rng.integers(1, 250), rng.choice([1500, 4000, 8000])
    venues = rng.integers(-span, span, (8, 2))
    scatter = rng.choice([0, 0, 80, 400, 1500], size)[:, None] * rng.normal(size=(size, 2))
    places = venues[rng.integers(8, size=size)] + scatter.astype(int)
    times = rng.integers(0, rng.choice([2000, 14400]), size)
    if seed % 3 == 0:  # many exact ties, also on the edges of neighbourhoods
        places, times = places // 250 * 250, times // 450 * 450
    points = np.column_stack([places, times, rng.integers(rng.choice([5, 300]), size=size)])
    options = {
        "eps": rng.choice([250, 500, 733.5]),
        "tau": int(rng.choice([300, 900])),
        "min_authors": int(rng.integers(1, 7)),
        "omega": int(rng.choice([1, 2, 2, 3, 6])),
        "merge": rng.choice([0.5, 200.3]),
    }
    return points, venues[: rng.choice([0, 3, 8])], options


@pytest.mark.parametrize("seed", range(60))
def test_equals_the_definitions_in_any_row_order(seed):
    points, seeds, options = random_case(seed)
    expected = partition(by_definition(points, seeds, **options))
    assert partition(osp_cluster(points, seeds, **options)) == expected

    order = np.random.default_rng(seed).permutation(len(points))
    assert partition(osp_cluster(points[order], seeds[::-1], **options)[np.argsort(order)]) == expected


@pytest.mark.parametrize("seed", range(10))
def test_slots_do_not_meet(seed):
    points, seeds, options = random_case(seed)
    slot = np.arange(len(points)) % 2
    together = osp_cluster(points, seeds, slot, **options)
    for part in (0, 1):
        assert partition(together[slot == part]) == partition(osp_cluster(points[slot == part], seeds, **options))
    assert set(together[slot == 0]) & set(together[slot == 1]) <= {NOISE}


def test_one_author_is_no_crowd():
    bot = np.column_stack([np.zeros((500, 2), int), np.arange(500), np.zeros(500, int)])
    assert set(osp_cluster(bot, eps=500, tau=900, min_authors=2, omega=2, merge=200)) == {NOISE}


@pytest.mark.parametrize(("omega", "clusters"), [(1, 1), (2, 2)])
def test_a_single_shared_post_links_crowds_only_when_omega_is_one(omega, clusters):
    x = [0, 0, 0, 0, 100, 550, 1000, 1100, 1100, 1100, 1100]
    points = np.array([(east, 0, 0, author) for author, east in enumerate(x)])
    assert len(partition(osp_cluster(points, eps=500, tau=900, min_authors=5, omega=omega, merge=200))) == clusters


@pytest.mark.parametrize("links", [0, 50, 150, 600])
def test_connect_finds_the_lowest_node_of_each_component(links):
    a, b = np.random.default_rng(links).integers(200, size=(2, links))
    component = csgraph.connected_components(coo_array((np.ones(links), (a, b)), (200, 200)))[1]
    assert connected_components(200, a, b).tolist() == [component.tolist().index(number) for number in component]
