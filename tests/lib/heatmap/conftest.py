import numpy as np
import polars as pl
import pytest

from pgent_lib.heatmap.collector import release_maps
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import noise


@pytest.fixture
def no_noise(monkeypatch):
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: list)


@pytest.fixture
def seeded_noise(monkeypatch):
    """The same law as the product's noise, which cannot be seeded, so that tests of accuracy repeat."""
    rng = np.random.default_rng(0)

    def discrete_laplace(scale):
        return lambda sums: sums + np.subtract(*rng.geometric(-np.expm1(-1 / scale), (2, len(sums))))

    monkeypatch.setattr(noise, "_discrete_laplace", discrete_laplace)


@pytest.fixture
def release():
    """The same people in each of some periods, on a box of one square degree at the equator."""

    def release(lon, lat, value=0.0, periods=1, **stated):
        people = pl.DataFrame({"lon": np.array(lon, float), "lat": np.array(lat, float)}).with_columns(value=value)
        contributions = people.join(pl.DataFrame({"start": range(periods)}), how="cross")
        series = Series(**{"bbox": (0, 0, 1, 1), "epsilon": 1} | stated)
        return release_maps(contributions, [range(start, start + 1) for start in range(periods)], series, "UTC")

    return release
