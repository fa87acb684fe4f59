"""What the scorer of names learns from: each spot that a geotagged post may name, and whether it was written there."""

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.matching.hiding import lots
from pgent_lib.matching.training.cities import City
from pgent_lib.matching.training.examples import Archive, remade, without_case, without_spaces
from pgent_lib.places.names.atlas import atlas_of
from pgent_lib.settings import Settings

POSTS_PER_AUTHOR = 200
# So that the scorer learns how names are used, and not which of these cities' names are popular.
USES_PER_AUTHOR, USES_PER_SPOT = 2, 60
_SHARES = {  # of the posts
    Archive(): 1,
    Archive(respell=without_case): 0.2,
    Archive(respell=without_spaces): 0.05,
    **{Archive(most_places=places): 0.6 for places in (100, 200, 400, 1500)},
}


def name_examples(city: City) -> list[pl.DataFrame]:
    """The traits of each spot, and `hit`."""
    if city.places is None:
        return []
    geotags = city.geotags.with_columns(lot=lots(city.geotags["post_id"], "names")).sort("lot")
    geotags = geotags.filter(pl.int_range(pl.len()).over("user_id") < POSTS_PER_AUTHOR)
    cities = (
        remade(city._replace(geotags=geotags.filter(pl.col("lot") < share)), archive, seed)
        for seed, (archive, share) in enumerate(_SHARES.items())
    )
    return [spots for version in cities if (spots := _spots(*version)) is not None]


def _spots(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame | None:
    if not (atlas := atlas_of(places, settings.city.area)):
        return None
    found, traits = atlas.match(geotags["text"])
    posts = geotags[found["row"]]
    x, y = Plane.around(settings.city.area).to_metres(posts["lat"], posts["lon"])
    spots = pl.DataFrame(traits).cast(pl.Float32).with_columns(hit=np.hypot(found["x"] - x, found["y"] - y) <= HIT_M)
    uses, count = posts.select("user_id", key=found["key"], site=found["site"]), pl.int_range(pl.len())
    kept = uses.with_row_index().filter(count.over("user_id", "key", "site") < USES_PER_AUTHOR)
    return spots[kept.filter(count.over("key", "site") < USES_PER_SPOT)["index"]]
