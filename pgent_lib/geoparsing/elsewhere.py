"""Whether a post, a profile or a place tag puts its author outside a city, by the places that it names.

Only the text, the box and the built-in gazetteer and weights decide, so a public release may use it.
"""

from functools import lru_cache
from threading import Lock

import numpy as np
import polars as pl

from pgent_lib.catalog.mentions import SURE
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import distance_to_box_m
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.places.regions import state_id_of
from pgent_lib.places.world import name_key, world

NEARBY_M = 20_000  # a town this close to the box is one of the city's suburbs
LEAST_CHECKED = 0.3  # a less confident guess claims little, and checking all would take longer than making them
# What is left of a guess's confidence if the text says "I'm in" another town, and if it only names one.
_IF_STATED, _IF_NAMED = 0.1, 0.7
_CHECKS_IN = r"(?i)@ |(?-u:\b)(?:i.?m|i am|we.?re|we are|here|now|back|arrived|landed) (?:at|in)(?-u:\b)"
_STATES_PLACE = r"(?i)(?:\b(?:in|at|en|em|à)|[@(,|·-])\s*#?$"
_BUILDING = Lock()  # so that the ranker's threads share one geoparser


def is_elsewhere(locations: pl.Series, box: Edges) -> pl.Series:
    """Whether each profile or tag names another town, state or country. `Miami / London` does not, in either city."""
    found = _mentions(locations, box, profiles=True)
    verdicts = found.group_by("row").agg(away=pl.col("far").any() & ~pl.col("near").any()).filter("away")
    return pl.repeat(False, len(locations), eager=True).scatter(verdicts["row"], True)


def chance_of_being_here(texts: pl.Series, chances: np.ndarray, place_names: pl.Series, box: Edges) -> np.ndarray:
    """Return a factor for the chance of each text's guess, which may be at a place of the city that the text names."""
    factors, checked = np.ones(len(texts), np.float32), np.flatnonzero(chances >= LEAST_CHECKED)
    # A guess that rests on the author's habits stands, unless the post is about where they are.
    checked = checked[(place_names.gather(checked).is_not_null() | texts.gather(checked).str.contains(_CHECKS_IN))]
    if not len(checked):
        return factors
    texts, place_names = texts.gather(checked), place_names.gather(checked)
    found = _mentions(texts, box, profiles=False).filter(pl.col("kind").is_in(["town", "county", "region"]))
    found = found.filter(pl.col("far").any().over("row"))
    text, place = (pl.lit(column).gather("row") for column in (texts, place_names))
    words = name_key(text.str.slice("start", pl.col("end") - pl.col("start")))
    # A whole "Hostal New York" is the city's own, unless a state follows it.
    is_namesake = name_key(text).str.contains(name_key(place), literal=True) & name_key(place).str.contains(
        words, literal=True
    )
    far = pl.col("far") & ~is_namesake.fill_null(False)
    found = found.with_columns(far=far, stated=far & text.str.head("start").str.tail(8).str.contains(_STATES_PLACE))
    factor = pl.when(pl.col("stated").any()).then(_IF_STATED).when(pl.col("far").any()).then(_IF_NAMED).otherwise(1.0)
    verdicts = found.group_by("row").agg(factor=pl.when(pl.col("near").any()).then(1.0).otherwise(factor))
    factors[checked[verdicts["row"].to_numpy()]] = verdicts["factor"].to_numpy()
    return factors


def _mentions(texts: pl.Series, box: Edges, *, profiles: bool) -> pl.DataFrame:
    """Return the mentions that are `near` the box or `far` from it. The city's own state or country is neither."""
    with _BUILDING:
        parser, above = _parser_for(box)
    found = parser.find(texts, profiles=profiles).drop_nulls("lat")
    is_close = distance_to_box_m(pl.col("lat"), pl.col("lon"), box) <= NEARBY_M
    is_small = pl.col("kind").is_in(["town", "county"])
    is_our_state, is_our_country = (pl.col(column.name).is_in(column.implode()) for column in above)
    is_ours = pl.when(kind="region").then(is_our_state).when(kind="country").then(is_our_country).otherwise(~is_small)
    return found.with_columns(near=is_small & is_close, far=~is_close & ~is_ours & (pl.col("confidence") >= SURE))


@lru_cache(maxsize=1)
def _parser_for(box: Edges) -> tuple[Geoparser, pl.DataFrame]:
    """Return a geoparser for the city's state, and the states and countries that the city lies in."""
    is_close = distance_to_box_m(pl.col("lat").cast(pl.Float64), pl.col("lon").cast(pl.Float64), box) <= NEARBY_M
    above = world().filter(is_close, kind="town").select("region_id", "country").unique().collect()
    return Geoparser([state_id_of(box)]), above
