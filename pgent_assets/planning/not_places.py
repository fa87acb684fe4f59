"""The home's list of town tags and bots."""

import polars as pl

from pgent_assets.home.input_state import city_of_posts
from pgent_assets.home.store import Store
from pgent_assets.planning import products
from pgent_lib.catalog.events import NOT_PLACES
from pgent_lib.catalog.posts import IS_GEOTAG, SEEN


def listed(store: Store) -> pl.DataFrame:
    """The current list. If the table is stale, it is computed without being stored."""
    if products.state(store, products.NOT_PLACES) == "done":
        return store.frame(f"FROM {NOT_PLACES}")
    return _find(store)


def refresh(store: Store) -> None:
    """Bring the table up to date, for readers that use it in SQL."""
    if products.state(store, products.NOT_PLACES) != "done":
        products.save(store, products.NOT_PLACES, {NOT_PLACES: _find(store)})


def _find(store: Store) -> pl.DataFrame:
    from pgent_lib.filters.not_place_detection import COLUMNS_READ, find_not_places  # loads Numba

    geotags = store.frame(f"SELECT {', '.join(COLUMNS_READ)} FROM (SELECT {SEEN} FROM posts WHERE {IS_GEOTAG})")
    places = store.frame(
        "SELECT name, if(kind IN ('town', 'region'), other_names, NULL) AS other_names, kind, lat, lon FROM places"
    )
    return find_not_places(geotags, places, store.settings.model_copy(update={"city": city_of_posts(store)}))
