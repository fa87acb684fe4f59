import numpy as np
import polars as pl
import pytest

from pgent_lib.catalog.places import PLACES
from pgent_lib.counts.contributions import contributions_of
from pgent_lib.counts.denoising import PublicInputs, released_counts
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.mechanism import Plan, add_noise, exact_statistics
from pgent_lib.counts.periods import bounds_of
from pgent_lib.counts.prior import Ground, GroundByArea, usual_points

WEEKS = [range(at, at + 42) for at in range(0, 42 * 30, 42)]
GROUND = Ground(PLACES.schema().to_frame(), (0, 0, 1, 1))


@pytest.fixture(scope="session")
def town():
    """Thirty weeks in the four strips. Each week's authors are new, and post once."""

    def make(authors=400, geotags=0.2):
        rng, size = np.random.default_rng(0), authors * len(WEEKS)
        area, middles = rng.choice(4, size, p=[0.5, 0.3, 0.15, 0.05]), np.array([0.1, 0.35, 0.6, 0.9])
        lon = pl.Series(np.where(rng.random(size) < geotags, middles[area], np.nan), nan_to_null=True)
        slot = np.arange(size) // authors * 42
        return pl.DataFrame({"user_id": range(size), "slot": slot, "lon": lon, "true": area})

    return make


@pytest.fixture(scope="session")
def counted(strips):
    def count(evidence, asked=WEEKS, archive=range(WEEKS[-1].stop), areas=strips, per=None):
        usual = usual_points(evidence.geotags, GROUND)
        return count_authors(evidence, usual, areas, per, asked, archive, archive, "UTC")

    return count


@pytest.fixture(scope="session")
def released(strips):
    """The rows of a release, with their periods' terms, so that they can be a later one's `earlier`."""

    def release(evidence, periods=WEEKS, earlier=None, epsilon=2, areas=strips):
        plan, whole = Plan(epsilon, len(periods), evidence.selection.groups), np.zeros(len(periods), bool)
        noisy = add_noise(exact_statistics(evidence, contributions_of(evidence, areas, periods), plan), plan)
        inputs = PublicInputs(
            periods, whole, evidence.selection.labels, areas, None, GroundByArea(GROUND, areas), "UTC"
        )
        if earlier is None:
            columns = {"partial": False, "posted": 0.0, "located": 0.0, "label": pl.lit(None, pl.String)}
            earlier = bounds_of(periods, "UTC").with_columns(**columns).clear()
        rows, posted = released_counts(noisy, plan, inputs, earlier)
        return rows.with_columns(partial=False, posted=posted.repeat(len(rows) // len(periods)))

    return release
