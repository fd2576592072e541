import numpy as np
import pytest

from darkdata.curate import neighbours
from darkdata.curate.neighbours import nearest, quantised


@pytest.fixture(params=["all pairs", "hashed"])
def search(request, monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_PAIRS", 0 if request.param == "hashed" else 10**9)
    return lambda ours, theirs: list(nearest(ours, theirs, 0.37))


def vectors(values):
    return np.array([quantised(row) for row in values])


@pytest.mark.parametrize("apart", [False, True])
def test_finds_what_the_correlation_matrix_has(search, apart):
    values = np.random.default_rng(0).standard_normal((1300, 961))
    values[700::3] += np.linspace(0.6, 3, 200)[:, None] * values[:600:3]
    values[5] = 0
    every = vectors(values)
    expected = np.argwhere(np.tril(np.corrcoef(values + 1e-9 * (np.arange(961) == 0)), -1) >= 0.37)
    assert len(expected) == 200
    if apart:
        assert search(every[700:], every[:700]) == [(i - 700, j) for i, j in expected]
    else:
        assert search(every, None) == [(i, j) for i, j in expected]


def test_of_many_alike_the_closest_come_first(search):
    rng = np.random.default_rng(1)
    base = rng.standard_normal(961)
    noise = np.roll(np.linspace(0.1, 1.5, 20) ** 2, 7)
    theirs = vectors(base + noise[:, None] * rng.standard_normal((20, 961)))
    assert search(vectors([base]), theirs) == [(0, j) for j in range(7, 13)]
