"""The gazetteer's places that a post names, judged by its own text and the built-in weights alone."""

import polars as pl

from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.matching.ranker.evidence.place_names import with_tag
from pgent_lib.matching.ranker.weights import load_weights
from pgent_lib.places.names.atlas import atlas_of

_SPOTS = pl.Schema({"row": pl.Int64(), "lat": pl.Float64(), "lon": pl.Float64(), "chance": pl.Float64()})


class NameFinder:
    """The part of the ranker that knows no geotag and no other post, and so may serve a public release."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        self._atlas, self._plane, self._scorer = atlas_of(places, box), Plane.around(box), load_weights(None).scorer

    def spots(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Each spot that a post may name: its `row`, `lat`, `lon`, and the `chance` that it was written there."""
        if not (self._atlas and self._scorer and len(posts)):
            return _SPOTS.to_frame()
        found, traits = self._atlas.match(with_tag(posts))
        columns = found["row"], *self._plane.to_degrees(found["x"], found["y"]), self._scorer.chances(traits)
        return pl.DataFrame(columns, _SPOTS, orient="col")
