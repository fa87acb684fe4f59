"""`Geocoder`: the pipeline's ranker in scikit-learn's manner. It is saved as a zip that holds no code."""

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import ValidationError

from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import SCHEMA, geotagged, prepare_posts
from pgent_lib.matching.explanation import EXPLANATION, in_words
from pgent_lib.matching.fitted_matcher import FittedMatcher
from pgent_lib.matching.geocoding import GEOCODES
from pgent_lib.matching.holdout import without_position
from pgent_lib.notebook.inputs import Input, posts_by_row, study_of, texts_in
from pgent_lib.places import gazetteer
from pgent_lib.settings import Settings

_ANSWER = GEOCODES.to_frame().drop("post_id", "slot", "above_threshold").schema

FORMAT_VERSION = 1
PRIVATE = (
    "Private: not for publication. This file holds the author, time, text and exact position of every geotagged post "
    "that the geocoder was fitted on. `pgent forget` does not reach it: delete it, and fit again without that person."
)
_DESCRIPTION = "model.json"
_TABLES = {"geotags.parquet": SCHEMA, "places.parquet": gazetteer.SCHEMA}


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
        """Learn from the geotagged posts and the gazetteer, in place of anything learnt before."""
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
        """Write one file that only its owner can read. It says inside that it is private, and is written atomically."""
        fitted = self._ranker
        settings = fitted.settings.model_dump(mode="json")
        description = {"format_version": FORMAT_VERSION, "notice": PRIVATE, "settings": settings}
        with replacing(Path(path)) as draft:
            draft.touch(0o600)
            with zipfile.ZipFile(draft, "w") as archive:
                archive.comment = PRIVATE.encode()
                archive.writestr(_DESCRIPTION, json.dumps(description, indent=1))
                for name, table in zip(_TABLES, (fitted.geotags, fitted.places), strict=True):
                    table.write_parquet(stream := io.BytesIO())
                    archive.writestr(name, stream.getvalue())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        geotags, places, settings = _load_model(Path(path))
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


def _load_model(path: Path) -> tuple[pl.DataFrame, pl.DataFrame, Settings]:
    """The geotags, the gazetteer and the settings."""
    if not path.is_file():
        raise PgentError(f"There is no file {path}. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            description = json.loads(archive.read(_DESCRIPTION))
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise PgentError(
                    f"{path} has format version {version}, which is newer than this P-GENT. Upgrade P-GENT."
                )
            geotags, places = (pl.read_parquet(archive.read(name), schema=schema) for name, schema in _TABLES.items())
            return geotags, places, Settings.model_validate(description["settings"])
    except (zipfile.BadZipFile, KeyError, TypeError, json.JSONDecodeError, ValidationError, pl.exceptions.PolarsError):
        raise PgentError(
            f"{path} is damaged, or was not written by Geocoder.save. Fit and save the model again."
        ) from None
