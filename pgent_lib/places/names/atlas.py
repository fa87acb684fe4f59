"""A city's gazetteer, made ready for look-ups: from text to places, and from a point to its name."""

from functools import cached_property

import numpy as np
import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, holds
from pgent_lib.core.geometry import Plane
from pgent_lib.places.names.density import Density
from pgent_lib.places.names.index import index_names
from pgent_lib.places.names.mentions import choose_spots, find_mentions
from pgent_lib.places.names.sites import sites_of
from pgent_lib.places.names.traits import traits_of_mentions, traits_of_spots
from pgent_lib.places.names.words import words_of
from pgent_lib.places.naming import PlaceNamer
from pgent_lib.text.plain import plain_tokens
from pgent_lib.text.tokens import Tokens

_READ = PLACES.schema(without=("source", "file"))


class Atlas:
    """It is false if the gazetteer is empty. Then it still names a point after the nearest built-in town."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        self._places, self._box, plane = places, box, Plane.around(box)
        if self:
            self.sites, self.density = sites_of(places, plane), Density(places, plane)
            self._index = index_names(self.sites)
            self._appeal = self.density.appeal(self._index.spots["x"], self._index.spots["y"]) ** np.float32(0.25)

    def __bool__(self) -> bool:
        return not self._places.is_empty()

    @cached_property
    def namer(self) -> PlaceNamer:
        return PlaceNamer(self._places, self._box)

    def match(
        self, texts: pl.Series, tokens: Tokens | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Each spot that a text may mean (`row`, `key`, `site`, `x`, `y`), and its traits by name."""
        tokens = tokens or plain_tokens(texts)
        words = words_of(tokens)
        mentions = find_mentions(self._index, tokens, words)
        choices = choose_spots(self._index, self._appeal, mentions)
        of, spots = choices["mention"].astype(np.intp), self._index.spots.take(choices["spot"])
        keys = self._index.keys.take(mentions["key"])
        traits = {name: values[of] for name, values in traits_of_mentions(mentions, keys, words, texts).items()}
        traits |= traits_of_spots(choices, spots, keys.take(of), self.sites, self.density)
        found = {name: mentions[name][of] for name in ("row", "key")}
        return found | {name: spots[name] for name in ("site", "x", "y")}, traits


_latest: dict[tuple, Atlas] = {}


def atlas_of(places: pl.DataFrame | None, box: Edges) -> Atlas:
    """Of the places in the box. The latest is kept, since every batch and rehearsal of a run asks for it."""
    places = pl.DataFrame(schema=_READ) if places is None else places
    places = places.match_to_schema(_READ, missing_columns="insert", extra_columns="ignore")
    places = places.filter(holds(box, pl.col("lat"), pl.col("lon")))
    key = box, int(places.hash_rows().to_numpy().sum())
    if (atlas := _latest.get(key)) is None:
        _latest.clear()
        atlas = _latest[key] = Atlas(places, box)
    return atlas
