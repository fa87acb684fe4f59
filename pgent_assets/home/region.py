"""The region that a home's posts are about, and whether the user gave it or the archive did."""

from typing import TYPE_CHECKING

from pgent_assets.home import settings_file
from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import IS_COUNTED
from pgent_lib.settings import Settings

if TYPE_CHECKING:
    import polars as pl

_SAMPLED_POSTS = 20_000


def in_force(store: Store) -> tuple[str, ...]:
    """The region's labels. In a city's home that has none set, the state that holds the city."""
    from pgent_lib.places.regions import region_in_force

    return region_in_force(store.settings)


def is_found(store: Store) -> bool:
    """Whether the saved region came from the archive. A city's state is as much found as the city's box."""
    return list(store.settings.mentions.region) == store.home.read_inferred("mentions").get("region")


def is_zone_found(store: Store) -> bool:
    """In a region's home, whether the time zone rests on the archive: on a found region, now or before a release."""
    from pgent_lib.places.regions import zone_of_region

    zone = store.settings.city.timezone
    is_ours = zone == store.home.read_inferred().get("timezone")
    return is_ours and (is_found(store) or zone != zone_of_region(store.settings.mentions.region))


def is_open(store: Store) -> bool:
    """Whether later posts may yet tell a city or a region: none has stood out so far, and nothing is released."""
    labels = store.settings.mentions.region
    return not labels or (labels == ("world",) and is_found(store) and not store.meta("ledger", "timezone"))


def find(store: Store) -> None:
    """Save the region that the posts name, unless these very posts have been asked before."""
    digest = str(store.value("SELECT sum(posts_digest) FROM slot_inputs"))
    if store.settings.mentions.region and store.meta("warehouse", "region_found_in") == digest:
        return
    from pgent_lib.geoparsing.region import find_region  # loads Numba

    store.on_progress("region", 0, 1)
    save(store, find_region(sample(store), store.settings.mentions.weights_file))
    if store.saves_settings:
        store.set_meta("warehouse", "region_found_in", digest)
    store.on_progress("region", 1, 1)


def save(store: Store, found: list[str]) -> None:
    if store.saves_settings or not store.home.read_inferred("mentions"):
        store.home.save_inferred({"region": found} if found else {}, "mentions")
    store.change_settings(settings_file.changed(store.settings, {"mentions.region": found}))


def with_usual_labels(settings: Settings) -> Settings:
    """The settings with the region as we spell it. A name that means none, or several, is refused."""
    from pgent_lib.places.regions import usual_labels

    return settings_file.changed(settings, {"mentions.region": usual_labels(settings.mentions.region)})


def take_as_given(store: Store) -> None:
    if store.saves_settings and store.home.read_inferred("mentions"):
        store.home.save_inferred({}, "mentions")


def sample(store: Store) -> "pl.DataFrame":
    """The same posts in whatever order they were read, without holding all texts in memory."""
    return store.frame(
        f"SELECT user_id, text FROM posts WHERE {IS_COUNTED} ORDER BY hash(post_id), post_id LIMIT {_SAMPLED_POSTS}"
    )
