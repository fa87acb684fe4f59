"""Find the city from the posts and places in a SQL session. Importing this loads no numerical library."""

from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import Session
from pgent_lib.settings import CitySettings

SETTLING_AUTHORS = 5
_TELLING_TAGS = 5

CELL_DECIMALS = 2  # in finding the city, positions count only to this precision

# The columns of a post with a position that finding a city needs.
AUTHOR_AND_CELL = f"hash(user_id) AS user_id, round(lat, {CELL_DECIMALS}) AS lat, round(lon, {CELL_DECIMALS}) AS lon"


def located_in(posts: str) -> str:
    """SQL for the author and position of each post with a geotag or a place tag no wider than a town.

    A repost's tag counts too: an untagged post's text can make it a repost, and that text must not move the city.
    """
    tagged = "tag_kind IS DISTINCT FROM 'region' AND tag_east - tag_west BETWEEN 0 AND 2"
    return f"""SELECT user_id, coalesce({LAT}, (tag_south + tag_north) / 2) AS lat,
        coalesce({LON}, (tag_west + tag_east) / 2) AS lon
        FROM {posts} WHERE {IS_GEOTAG} OR ({tagged})"""


def find_city(session: Session, posts: str, city: CitySettings, earlier: Edges | None = None) -> CitySettings:
    """Fill in the stated city's box and zone where possible. It stays near an `earlier` box that has enough authors."""
    if city.bbox and city.timezone:
        return city
    from pgent_lib.places.city import complete_city, town_of_tags

    located = session.frame(f"SELECT DISTINCT {AUTHOR_AND_CELL} FROM ({located_in(posts)})")
    places = session.frame("SELECT lat, lon FROM places") if city.name or located.is_empty() else None
    city = complete_city(city, located, places, earlier)
    if not (city.bbox or city.name):  # some exports keep only the names of place tags
        tags = session.rows(
            f"""SELECT tag_name FROM {posts} WHERE tag_name NOT NULL AND coalesce(tag_kind, 'town') != 'region'
            GROUP BY 1 ORDER BY count(DISTINCT user_id) DESC, 1 LIMIT {_TELLING_TAGS}"""
        )
        town = town_of_tags(name for (name,) in tags)
        city = complete_city(city.model_copy(update={"name": town}), located).model_copy(update={"name": None})
    return city


def require_box(session: Session, city: CitySettings) -> Edges:
    """The city's box, or a refusal that says how to give it."""
    if city.bbox:
        return city.bbox
    if city.name:
        from pgent_lib.places.city import towns_meant
        from pgent_lib.places.towns import town_choices

        raise PgentError(f"Several towns are called {city.name!r}. Say which:{town_choices(towns_meant(city))}")
    spread = ", and the gazetteer covers more than one" if session.value("SELECT count(*) FROM places") else ""
    raise PgentError(f"No geotag or place tag tells the city{spread}. Give --city NAME or --bbox W,S,E,N.")
