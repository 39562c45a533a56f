import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

from service.dashboard.islands import HEIGHT, WIDTH, Archipelago, settle


def topics(count, seed=0):
    """Centres in five families, and uneven weights."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(5, 64))[np.arange(count) % 5] + rng.normal(0, 0.5, (count, 64))
    return centres, rng.lognormal(0, 1, count)


def assert_apart(islands):
    _, x, y, radius = np.array(islands).T
    water = squareform(pdist(np.column_stack([x, y]))) - radius - radius[:, None]
    assert (water[~np.eye(len(x), dtype=bool)] > 0).all()
    assert ((x > 0) & (x < WIDTH) & (y > 0) & (y < HEIGHT)).all()


@pytest.mark.parametrize("count", [1, 2, 7, 200])
def test_islands_stand_apart_and_hold_still_as_clusters_come_go_and_grow(count):
    centres, weights = topics(count + 1)
    before = settle(range(count), centres[:-1], weights[:-1], [])
    assert_apart(before)
    assert settle(range(count), centres[:-1] + 0.1, 3 * weights[:-1], before) == before

    weights[-1] = weights[0]  # it takes the first one's place
    after = settle(range(1, count + 1), centres[1:], weights[1:], before)
    assert_apart(after)
    assert [i[:3] for i in after[:-1]] == [i[:3] for i in before[1:]]
    weights[-1] *= 10
    assert_apart(settle(range(1, count + 1), centres[1:], weights[1:], after))


def test_similar_clusters_are_neighbours_and_area_follows_weight():
    centres, weights = topics(60)
    islands = np.array(settle(range(60), centres, weights, []))
    neighbour = np.argsort(squareform(pdist(islands[:, 1:3])), axis=1)[:, 1]
    assert np.mean(neighbour % 5 == np.arange(60) % 5) > 0.7  # chance gives 0.19
    assert np.corrcoef(islands[:, 3] ** 2, weights)[0, 1] > 0.9


def test_members_lie_on_their_island_by_how_typical_they_are_and_noise_lies_off_it():
    rng, (centres, weights) = np.random.default_rng(1), topics(3)
    home = np.arange(300) % 3
    points = centres[home] + rng.normal(0, 0.1, (300, 64))
    ids = np.array([40, 7, 19])
    labels = np.where(np.arange(300) < 30, -1, ids[home])
    islands = settle(ids.tolist(), centres, weights, [])
    placed = Archipelago(islands, centres, np.eye(64)[:2], points, labels).place(points, labels)
    discs = np.array(islands)[home, 1:]
    out = np.linalg.norm(placed - discs[:, :2], axis=1) / discs[:, 2]
    assert ((out > 1) == (labels < 0)).all()
    own = labels == 7
    assert (np.argsort(out[own]) == np.argsort(cdist(points[own], centres[1:2])[:, 0])).all()
