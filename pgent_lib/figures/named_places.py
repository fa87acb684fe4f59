"""The places that mentions name, each at its own scale, for the figure and for the report."""

from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.figures import geography
from pgent_lib.places.world import world

FIELDS = {"text": "mentioned", "profile": "profile"}  # and what counts call each
BROAD_M = 75_000  # of radius: a circle at the middle of a larger place would mislead
FAINTEST = 0.02  # of the most named outline's authors; one with fewer is not shaded
_KEY = ["field", "name", "lat", "lon"]
_COUNTRY_WEIGHT = 0.25  # in a frame: a country's name says little of where something happened


class NamedPlaces(NamedTuple):
    # `place` (the row's number), field, name, kind, within, lat, lon, radius_m, shape, scale, is_local and authors.
    # Those with most authors come first. The scale says how to draw it: `country` and `region` have an outline, `point`
    # is a circle, and `broad` has only its name.
    places: pl.DataFrame
    mentions: pl.DataFrame  # as given, with `place` for the columns that describe it

    @classmethod
    def of(cls, mentions: pl.DataFrame) -> "NamedPlaces":
        """From rows of `mentions` that have a position, each with its `author`."""
        described = ["kind", "place_id", "region", "country"]
        places = mentions.group_by(_KEY).agg(pl.first(*described), authors=pl.col("author").n_unique())
        known = world().filter(pl.col("place_id").is_in(places["place_id"].implode()))
        country_names = world().filter(kind="country").select("country", country_name="name").collect()
        parent = pl.when(pl.col("kind") != "country").then("country_name")
        region = pl.when(pl.col("kind") != "region").then("region")
        scale = pl.when(pl.col("shape").is_not_null()).then("kind").when(pl.col("radius_m") > BROAD_M)
        places = (
            places.join(known.select("place_id", "radius_m", "shape").collect(), "place_id", "left")
            .join(country_names, "country", "left")
            .sort(-pl.col("authors").cast(pl.Int64), *_KEY)
            .select(
                *_KEY,
                *("kind", "radius_m", "shape", "authors"),
                within=pl.concat_str(region, parent, separator=", ", ignore_nulls=True),
                scale=scale.then(pl.lit("broad")).otherwise(pl.lit("point")),
                is_local=pl.col("radius_m").is_null(),  # from the user's gazetteer
            )
            .with_row_index("place")
        )
        return cls(places, mentions.drop(described).join(places.select("place", *_KEY), _KEY).drop(_KEY))


def shapes_of(places: pl.DataFrame) -> np.ndarray:
    """Each place's outline, or else its point."""
    outlines = shapely.from_wkb(places["shape"].to_numpy())
    return np.where(shapely.is_missing(outlines), shapely.points(places["lon"], places["lat"]), outlines)


def frame_of(places: pl.DataFrame) -> Edges:
    """A frame for one field's places. It can be as small as a city if the user's gazetteer holds many of them."""
    factor = pl.col("scale").replace_strict({"country": _COUNTRY_WEIGHT, "broad": 0.01}, default=1.0)
    weights = places.select(pl.col("authors") * factor).to_series().to_numpy()
    is_local = weights[places["is_local"].to_numpy()].sum() > weights.sum() / 4
    return geography.frame(shapes_of(places), weights, geography.CITY_SIDE_M if is_local else geography.LEAST_SIDE_M)
