"""A saved geocoder: a zip of its settings as JSON and its evidence as Parquet. Loading it runs no code from it."""

import io
import json
import zipfile
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import SCHEMA
from pgent_lib.places import gazetteer
from pgent_lib.settings import Settings

FORMAT_VERSION = 1
PRIVATE = (
    "Private: not for publication. This file holds the author, time, text and exact position of every geotagged post "
    "that the geocoder was fitted on. `pgent forget` does not reach it: delete it, and fit again without that person."
)
_DESCRIPTION = "model.json"
_TABLES = {"geotags.parquet": SCHEMA, "places.parquet": gazetteer.SCHEMA}


def save(path: Path, geotags: pl.DataFrame, places: pl.DataFrame, settings: Settings) -> None:
    """Only its owner can read the file, and an older one stays until it is whole."""
    description = {"format_version": FORMAT_VERSION, "notice": PRIVATE, "settings": settings.model_dump(mode="json")}
    with replacing(path) as draft:
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w") as archive:
            archive.comment = PRIVATE.encode()
            archive.writestr(_DESCRIPTION, json.dumps(description, indent=1))
            for name, table in zip(_TABLES, (geotags, places), strict=True):
                table.write_parquet(stream := io.BytesIO())
                archive.writestr(name, stream.getvalue())


def load(path: Path) -> tuple[pl.DataFrame, pl.DataFrame, Settings]:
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
