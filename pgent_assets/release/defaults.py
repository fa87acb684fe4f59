"""The box and dates of a public release, where the user has not stated them.

What the archive gives lies outside the guarantee. So it is coarse, and no edge of it rests on only a few authors.
"""

import datetime as dt
from collections.abc import Iterator

import polars as pl

from pgent_assets.counts import inputs
from pgent_assets.home import clips, input_state
from pgent_assets.home.store import Store
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.places import CLIPS
from pgent_lib.catalog.posts import IS_COUNTED, IS_GEOTAG, LAT, LON
from pgent_lib.core.boxes import Edges, in_tenths, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside
from pgent_lib.core.session import in_box, slot_number
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.periods import day_of
from pgent_lib.counts.prior import Ground, busy_boxes
from pgent_lib.counts.query import Scope
from pgent_lib.places.city import EDGE_AUTHORS, complete_city, reach_of_crowd, zone_of
from pgent_lib.places.city_lookup import AUTHOR_AND_CELL, located_in
from pgent_lib.places.gazetteer import place_batches
from pgent_lib.settings import CitySettings

_HAIR = 1e-6  # degrees


def public_city(store: Store, outline: Edges | Areas | None) -> CitySettings:
    """The home's city, if the user or enough authors told it. Otherwise the gazetteer or the outline must tell it."""
    city = inputs.city_of(store)
    for kind, name in store.rows(f"SELECT kind, name FROM {CLIPS} WHERE kind != 'areas' ORDER BY ALL"):
        clips.require_cover(store, kind, name, city.bbox)
    if not is_city_inferred(store) or _authors_in(store, city) >= EDGE_AUTHORS:
        return city
    stated, has_places = input_state.users_city(store), store.rows("FROM place_files")
    if outline and not has_places and not (isinstance(outline, Areas) and outline.clipped_to):
        stated = stated.model_copy(update={"bbox": _in_tenths(outline.box if isinstance(outline, Areas) else outline)})
    told = complete_city(stated, pl.DataFrame(), _public_places(store))
    # The posts are in slots of the home's zone, and the gazetteer is clipped to its box.
    if not told.bbox or told.timezone != city.timezone or (has_places and told.bbox != city.bbox):
        raise PgentError(
            f"Fewer than {EDGE_AUTHORS} authors tell which city this is, so its box could show where they were. "
            "State it with `pgent run --city 'NAME, COUNTRY'` or `pgent run --bbox W,S,E,N`."
        )
    return told


def _authors_in(store: Store, city: CitySettings) -> int:
    """Those in the box and, if the archive gave that too, in the time zone, since a box can cross a border."""
    rows = f"SELECT DISTINCT {AUTHOR_AND_CELL} FROM ({located_in('posts')}) WHERE {in_box('lat', 'lon')}"
    cells = store.frame(rows, box=list(city.area)).group_by("lat", "lon").agg("user_id")
    if not input_state.users_city(store).timezone:
        cells = cells.filter([zone_of((lon, lat, lon, lat)) == city.zone for lat, lon in cells["lat", "lon"].rows()])
    return cells["user_id"].explode(empty_as_null=False).n_unique()


def is_city_inferred(store: Store) -> bool:
    return clips.chooser_of(store, input_state.city_of_posts(store).bbox) == "archive"


def _public_places(store: Store) -> pl.DataFrame:
    """The gazetteer's positions, as they would be without the archive. A file that its box clipped is read again."""
    parts = [pl.DataFrame(schema={"lat": pl.Float64, "lon": pl.Float64})]
    for file, name_column, encoding, datum in store.rows("SELECT file, name_column, encoding, datum FROM place_files"):
        if not clips.is_public(store, "download", file):
            continue
        if clips.is_public(store, "places", file):
            parts.append(store.frame("SELECT lat, lon FROM places WHERE file = $file", file=file))
        elif (path := store.home.path / file).exists():
            batches = place_batches(path, store.settings.reading, None, name_column, encoding=encoding, datum=datum)
            parts += (batch.places["lat", "lon"] for batch in batches)
    return pl.concat(parts)


def public_dates(store: Store, scope: Scope) -> tuple[dt.date, dt.date]:
    """The dates of a release. By default, they leave out the first and last few authors to post."""
    if scope.first_day and scope.last_day:
        return scope.first_day, scope.last_day
    timeline = Timeline(store)
    archive = timeline.closed_slots(scope.first_day, scope.last_day) or [0]
    ends = store.frame(
        f"""SELECT min(number) AS first, max(number) AS last FROM (
            SELECT user_id, {slot_number("slot")} AS number FROM posts WHERE {IS_COUNTED}
        ) WHERE number BETWEEN $first AND $last GROUP BY user_id""",
        first=archive[0],
        last=archive[-1],
    )
    if len(ends) >= EDGE_AUTHORS:
        first = scope.first_day or day_of(ends["first"].sort()[EDGE_AUTHORS - 1])
        last = scope.last_day or day_of(ends["last"].sort()[-EDGE_AUTHORS])
        if first <= last:
            return first, last
    raise PgentError(
        f"Too few authors posted for the archive to give the dates: each end must rest on {EDGE_AUTHORS}, or it could "
        "show when someone posted. State --from and --to."
    )


def public_busy_boxes(store: Store, places: pl.DataFrame, box: Edges) -> Iterator[Edges]:
    """Ever smaller parts of the box to lay cells over: by the gazetteer or, without one, by many authors' geotags."""
    if not places.filter(inside(box)).height and (crowded := _crowded_box(store, box)):
        box = crowded
        yield box
    yield from busy_boxes(Ground(places, box).points, box)


def _crowded_box(store: Store, box: Edges) -> Edges | None:
    """Each edge is the tenth of a degree beyond the authors who geotagged furthest out, but for the first few."""
    geotags = store.frame(
        f"SELECT user_id, {LAT} AS lat, {LON} AS lon FROM posts WHERE {IS_GEOTAG} AND {in_box()}", box=list(box)
    )
    reach = reach_of_crowd(geotags, box) if geotags["user_id"].n_unique() >= 2 * EDGE_AUTHORS else None
    return _in_tenths(reach) if reach else None


def _in_tenths(box: Edges) -> Edges:
    """A point on an edge lies in the tenth that starts there, so that even one point gives a box."""
    west, south, east, north = box
    return in_tenths((wrapped(west), south, wrapped(east + _HAIR), min(north + _HAIR, 90)))
