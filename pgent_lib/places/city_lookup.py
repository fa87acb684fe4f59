"""Find the city from the posts and places in a SQL session. Importing this loads no numerical library."""

from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import Session, in_box
from pgent_lib.settings import CitySettings

SETTLING_AUTHORS = 5
_TELLING_TAGS, _WEIGHED_TAGS = 5, 30
# An archive is a city's if that holds this share of the authors with a geotag or tag, and they this share of all.
CITY_SHARE, LOCATED_SHARE = 0.5, 0.01
_NAMED_TAG = "tag_name NOT NULL AND coalesce(tag_kind, 'town') != 'region'"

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
        town = town_of_tags(_commonest_tags(session, posts, _TELLING_TAGS))
        city = complete_city(city.model_copy(update={"name": town}), located).model_copy(update={"name": None})
    return city


def find_first_city(session: Session, posts: str, stated: CitySettings, *, awaits_gazetteer: bool) -> CitySettings:
    """As `find_city`, but a few scattered geotags tell no city, since a region's collection has some too."""
    city, has_places = find_city(session, posts, stated), bool(session.rows("FROM places LIMIT 1"))
    if not city.bbox or (has_places and not session.rows(f"{located_in(posts)} LIMIT 1")):
        return city
    located, here = _located_authors(session, posts, city.bbox)
    if has_places or awaits_gazetteer:
        enough = SETTLING_AUTHORS * has_places
    else:
        enough = LOCATED_SHARE * session.value(f"SELECT count(DISTINCT user_id) FROM {posts}")
    if located >= enough and here >= CITY_SHARE * located:
        return city
    told = city_of_places(session, stated)
    return city if has_places and not told.bbox else told


def city_of_places(session: Session, stated: CitySettings) -> CitySettings:
    """Fill in the box and the zone, if there is a gazetteer and it is of one city."""
    if not session.rows("FROM places LIMIT 1"):
        return stated
    from pgent_lib.places.city import complete_city

    places = session.frame("SELECT lat, lon FROM places")
    return complete_city(stated, places.clear(), places)


def _located_authors(session: Session, posts: str, box: Edges) -> tuple[int, int]:
    """How many authors have a geotag or a tag, and how many have one in the box."""
    counts = "SELECT count(DISTINCT user_id), count(DISTINCT user_id) FILTER ({}) FROM {}"
    ((located, here),) = session.rows(counts.format(in_box("lat", "lon"), f"({located_in(posts)})"), box=list(box))
    if not located:
        from pgent_lib.places.city import is_tag_within

        tags = [tag for tag in _commonest_tags(session, posts, _WEIGHED_TAGS) if is_tag_within(tag, box)]
        sql = counts.format("list_contains($tags::VARCHAR[], tag_name)", f"{posts} WHERE {_NAMED_TAG}")
        ((located, here),) = session.rows(sql, tags=tags)
    return located, here


def _commonest_tags(session: Session, posts: str, most: int) -> list[str]:
    tags = f"SELECT tag_name FROM {posts} WHERE {_NAMED_TAG} GROUP BY 1 ORDER BY count(DISTINCT user_id) DESC, 1"
    return [name for (name,) in session.rows(f"{tags} LIMIT {most}")]


def require_box(session: Session, city: CitySettings) -> Edges:
    """The city's box, or a refusal that says how to give it."""
    if city.bbox:
        return city.bbox
    if city.name:
        from pgent_lib.places.city import towns_meant
        from pgent_lib.places.towns import town_choices

        raise PgentError(f"Several towns are called {city.name!r}. Say which:{town_choices(towns_meant(city))}")
    spread = ", and the gazetteer covers more than one" if session.value("SELECT count(*) FROM places") else ""
    raise PgentError(
        f"The geotags and place tags tell no city{spread}. Give --city NAME or --bbox W,S,E,N, or else --region NAME."
    )
