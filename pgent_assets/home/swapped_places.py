"""Refuse a gazetteer with swapped coordinates that was read before the city or the posts could show it."""

from pgent_assets.home import region
from pgent_assets.home.store import Store
from pgent_lib.catalog.mentions import SURE
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.session import in_box
from pgent_lib.settings import CitySettings

_REMEDY = "Correct it and add it again, or take it out with `pgent places remove FILE`."


def check_against_box(store: Store, box: Edges) -> None:
    here, there = in_box("lat", "lon"), in_box("lon", "lat")
    for (file,) in store.rows(
        f"""SELECT file FROM places WHERE file IN (SELECT file FROM place_files WHERE clipped_to IS NULL) GROUP BY file
        HAVING count_if({there} AND NOT {here}) > if(bool_or({here}), count(*) / 2, 0)""",
        box=list(box),
    ):
        raise PgentError(
            f"Latitude and longitude look swapped in {store.home.path / file}: its places lie in the city only if they "
            f"change places. {_REMEDY}"
        )


def check_against_mentions(store: Store) -> None:
    """For a city that only the gazetteer tells. The posts are read only if a file's own rows leave its order open."""
    posts = store.value("SELECT sum(posts_digest) FROM slot_inputs")
    digest = fingerprint_of(store.meta("warehouse", "places_digest"), posts)
    if store.meta("warehouse", "axes_checked") == digest:
        return
    from pgent_lib.places.axis_order import is_contradicted, is_swapped

    files = store.frame("SELECT file, name, lat, lon FROM places ORDER BY ALL").partition_by("file")
    if doubtful := [rows for rows in files if is_swapped(rows, CitySettings()) is not False]:
        from pgent_lib.geoparsing.geoparser import Geoparser  # loads Numba

        sample = region.sample(store)
        found = Geoparser(weights_file=store.settings.mentions.weights_file).find(sample["text"])
        found = found.with_columns(sample["user_id"][found["row"]]).filter(found["confidence"] >= SURE)
        for rows in doubtful:
            if is_contradicted(rows, found):
                raise PgentError(
                    f"Latitude and longitude look swapped in {store.home.path / rows['file'][0]}: the posts name towns "
                    f"near its places only if they change places. {_REMEDY} If it is right, give --city NAME or --bbox."
                )
    if store.saves_settings:
        store.set_meta("warehouse", "axes_checked", digest)
