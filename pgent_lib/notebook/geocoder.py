"""The pipeline's ranker in scikit-learn's manner."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.matching.explanation import EXPLANATION, in_words
from pgent_lib.matching.fitted_matcher import FittedMatcher
from pgent_lib.matching.geocoding import GEOCODES
from pgent_lib.matching.holdout import without_position
from pgent_lib.notebook import model_file
from pgent_lib.notebook.inputs import Input, posts_by_row, texts_in
from pgent_lib.notebook.study import study_of
from pgent_lib.settings import Settings

_ANSWER = GEOCODES.to_frame().drop("post_id", "slot", "above_threshold").schema


class Geocoder:
    """Learns a city from geotagged posts, a gazetteer or both, and then places posts or bare texts in it.

    `city` is a built-in town, as `--city` takes it. It is needed only if neither the posts nor the gazetteer tell.
    A fitted geocoder holds the geotagged posts, so it is as private as they are.
    """

    def __init__(self, settings: Settings | None = None, *, city: str | None = None) -> None:
        self.settings, self.city = settings, city
        self._fitted: FittedMatcher | None = None

    def __repr__(self) -> str:
        if self._fitted is None:
            return "<Geocoder, not fitted>"
        return f"<Geocoder, private: {len(self._fitted.geotags):,} geotags and {len(self._fitted.places):,} places>"

    @property
    def settings_(self) -> Settings:
        """The settings, with the box and the time zone that `fit` found."""
        return self._ranker.settings

    def fit(self, posts: Input = None, places: Input = None) -> Self:
        """Only the geotagged posts teach. It forgets what it had learnt before."""
        settings = Settings.model_validate(self.settings or {})
        if settings.matching.method != "ranker":
            raise PgentError("A Geocoder is the ranker. For the paper's matcher, use pgent_lib.geocode.")
        if self.city:
            settings = settings.model_copy(update={"city": settings.city.model_copy(update={"name": self.city})})
        study = study_of(posts, places, settings)
        self._fitted = FittedMatcher(geotagged(study.posts), study.places, study.settings)
        return self

    def predict(self, posts: Input | str | Iterable[str]) -> pl.DataFrame:
        """A row for each text or post, in their order: `lat`, `lon`, `confidence`, `place_name` and the candidates.

        A post's own position is never read. The row is null for a repost, a rejected row, a post from another city,
        and a post whose geotag was among those fitted.
        """
        if (texts := texts_in(posts)) is not None:
            return self._ranker.place_texts(texts)[_ANSWER.names()].cast(_ANSWER)
        asked, ids = self._read(posts)
        found = self._ranker.place_posts(asked).select("post_id", *_ANSWER)
        return ids.to_frame().join(found, on="post_id", how="left", maintain_order="left")

    def explain(self, posts: Input | str, post_id: str | int | None = None) -> pl.DataFrame:
        """The candidates of one text or post, best first, each with its `evidence` in words and in columns.

        With several posts, `post_id` says which, and the others lend it what they lend in `predict`.
        """
        if (texts := texts_in(posts)) is not None:
            if len(texts) != 1:
                raise PgentError("explain takes one text at a time.")
            candidates = self._ranker.explain_text(texts[0] or "")
        else:
            asked, ids = self._read(posts)
            post_id = ids[0] if post_id is None and len(ids) == 1 else str(post_id)
            if post_id not in ids:
                raise PgentError("Say which of the posts to explain: explain(posts, post_id).")
            is_placed = post_id in asked["post_id"]
            candidates = self._ranker.explain_post(post_id, asked) if is_placed else EXPLANATION.to_frame()
        words = ["; ".join(f"{kind}: {said}" for kind, said in in_words(row)) for row in candidates.to_dicts()]
        return candidates.insert_column(4, pl.Series("evidence", words, pl.String))

    def save(self, path: str | Path) -> None:
        """Write one file that only its owner can read. It is private, and says so inside."""
        model_file.save(Path(path), self._ranker.geotags, self._ranker.places, self._ranker.settings)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        geotags, places, settings = model_file.load(Path(path))
        geocoder = cls(settings)
        geocoder._fitted = FittedMatcher(geotags, places, settings)
        return geocoder

    @property
    def _ranker(self) -> FittedMatcher:
        if self._fitted is None:
            raise PgentError("This Geocoder is not fitted yet. Call fit(posts, places=...) first, or Geocoder.load.")
        return self._fitted

    def _read(self, posts: Input) -> tuple[pl.DataFrame, pl.Series]:
        """The posts to place, and the id of each row that was given."""
        read, ids = posts_by_row(posts, self.settings_)
        prepared = prepare_posts(read, self.settings_.city.zone).remove("is_repost")
        same_post = ["post_id", "user_id", "created_at"]  # two tables may both number their rows from 1
        return without_position(prepared.join(self._ranker.geotags, on=same_post, how="anti")), ids
