"""Homes that are filled below the command line and Dagster, which cost ten times what the stages do."""

import pytest

from pgent_assets.assets.stages import task_for
from pgent_assets.home import input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.planning import stages
from pgent_assets.planning.batches import compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_lib import synthetic


@pytest.fixture(scope="session")
def with_posts(tmp_path_factory):
    """A new home in the synthetic city that holds these posts, and no results."""

    def make(posts, settings=None):
        home = tmp_path_factory.mktemp("posts")
        settings = {"city.timezone": synthetic.ZONE, "city.bbox": list(synthetic.BOX)} | (settings or {})
        posts.write_parquet(home / "posts.parquet")
        with open_store(Home(home)) as store:
            limits.set_settings(store, settings)
            ingest(store, [home / "posts.parquet"], any_city=False)
            input_state.settle_city(store)
        return home

    return make


@pytest.fixture(scope="session")
def ingested_home(with_posts, city):
    """Only read it."""
    return with_posts(city)


@pytest.fixture(scope="session")
def compute():
    """Bring the private stages of an open store up to date, for some slots or for all."""

    def run(store, numbers=None):
        freshness = Freshness(store)
        slots = [slot for slot in freshness.timeline.closed_slots() if numbers is None or slot in numbers]
        for stage in stages.wanted(store.settings):
            compute_slots(freshness, stage, freshness.outdated(stage, slots), task_for)

    return run
