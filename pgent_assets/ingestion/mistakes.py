"""Staged files with a mistake that a release would make final. Each function gives the cause, by source."""

from pgent_assets.home.store import Store
from pgent_lib.catalog.posts import in_box
from pgent_lib.places.city import looks_swapped
from pgent_lib.places.settings import CitySettings

EVIDENT = 50  # geotags that are too many to be a few travellers


def renamed_authors(store: Store) -> dict[int, str]:
    """A new id would give the same person a second budget."""
    files = store.rows(
        """SELECT source, count(*) FROM arrivals JOIN ledger.released_posts AS released USING (post_id)
        WHERE arrivals.user_id != released.user_id GROUP BY source"""
    )
    return {
        source: f"{posts:,} of its posts were released under another author id. If one export names authors by handle "
        "and another by number, choose the same kind with reading.user_id_column. Otherwise give every post its own id."
        for source, posts in files
    }


def misplaced(store: Store, city: CitySettings, any_city: bool) -> dict[int, str]:
    if city.bbox is None:
        return {}
    west, south, east, north = box = city.bbox
    settled = store.settings.city.bbox is not None
    guessed_from_swapped = not settled and looks_swapped(box, store.settings.city.timezone)
    if guessed_from_swapped:
        box = south, west, north, east
    files = store.rows(
        f"""SELECT source, count(*), count(lat), count_if({in_box()}),
            count_if({in_box("lon", "lat")} AND NOT {in_box()})
        FROM arrivals GROUP BY source HAVING count(lat) > 0""",
        box=list(box),
    )
    guards_city = settled and not any_city and store.value("SELECT count(*) FROM slot_inputs")
    causes = {}
    for source, posts, geotags, inside, swapped in files:
        if 2 * swapped > geotags and (geotags >= EVIDENT or not guessed_from_swapped):
            causes[source] = (
                "latitude and longitude look swapped, since most geotags would lie in the city if they changed places. "
                "Exchange the two columns' names, or give the right box with --bbox WEST,SOUTH,EAST,NORTH."
            )
        elif guards_city and not inside and min(geotags, posts - geotags) >= EVIDENT:
            causes[source] = (
                f"none of its {geotags:,} geotags lies in this home's city, so its other posts would be misplaced. "
                "Give another city its own --home. If the file does belong here, read it with `pgent ingest`."
            )
    return causes
