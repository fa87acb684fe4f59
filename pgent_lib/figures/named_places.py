"""The places that mentions name, each at its own scale, for the figure and for the report."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.figures import geography
from pgent_lib.places.world import world

FIELDS = {"text": "mentioned", "profile": "profile"}  # and what counts call each
BROAD_M = 75_000  # of radius: a circle at the middle of a larger place would mislead
FAINTEST = 0.02  # of the most named outline's authors; one with fewer is not shaded
_COUNTRY_WEIGHT = 0.25  # in a frame: a country's name says little of where something happened


def described(places: pl.DataFrame) -> pl.DataFrame:
    """Sort named places by their `authors`, and add what the built-in gazetteer knows of them.

    `scale` says how to draw each: `country` and `region` have a `shape`, `point` is a circle, and `broad` has only its
    name. `within` names its region and country, and `is_local` is true if it is from the user's gazetteer.
    """
    known = world().filter(pl.col("place_id").is_in(places["place_id"].implode()))
    countries = world().filter(kind="country").select("country", country_name="name")
    country = pl.when(pl.col("kind") != "country").then("country_name")
    region = pl.when(pl.col("kind") != "region").then("region")
    scale = pl.when(pl.col("shape").is_not_null()).then("kind").when(pl.col("radius_m") > BROAD_M).then(pl.lit("broad"))
    return (
        places.join(known.select("place_id", "radius_m", "shape").collect(), "place_id", "left")
        .join(countries.collect(), "country", "left")
        .sort(-pl.col("authors"), "field", "name", "lat", "lon")
        .with_columns(
            within=pl.concat_str(region, country, separator=", ", ignore_nulls=True),
            scale=scale.otherwise(pl.lit("point")),
            is_local=pl.col("radius_m").is_null(),
        )
    )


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
