"""Find the gazetteer's places that a post names, using only its own text and the built-in weights."""

import polars as pl

from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.geoparsing.elsewhere import chance_of_being_here
from pgent_lib.matching.ranker.evidence.named_places import text_with_tag
from pgent_lib.matching.ranker.weights import load_weights

_SCHEMA = pl.Schema({"row": pl.Int64(), "lat": pl.Float64(), "lon": pl.Float64(), "chance": pl.Float64()})


class NameFinder:
    """The part of the ranker that uses no geotag and no other post, so that a public release may use it."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        self._matcher, self._box, self._plane = name_matcher_for(places, box), box, Plane.around(box)
        self._scorer = load_weights(None).scorer

    def spots(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Return each place that a post may name: `row`, `lat`, `lon`, and the `chance` that it was written there."""
        if not (self._matcher and self._scorer and len(posts)):
            return _SCHEMA.to_frame()
        found, features = self._matcher.match(text_with_tag(posts))
        chances, names = self._scorer.probabilities(features), self._matcher.names_of(found["site"])
        chances *= chance_of_being_here(posts["text"].gather(found["row"]), chances, names, self._box)
        columns = found["row"], *self._plane.to_degrees(found["x"], found["y"]), chances
        return pl.DataFrame(columns, _SCHEMA, orient="col")
