"""The weekly model: all that the configured matcher learns from the geotags before a week, as JSON."""

import datetime as dt
import json
from collections.abc import Sequence

import polars as pl

from pgent_lib.catalog.geocodes import MATCHER_MODELS
from pgent_lib.core.errors import PgentError
from pgent_lib.matching.history import windows
from pgent_lib.matching.paper import dynamic_thresholds
from pgent_lib.matching.ranker.rehearsal import rehearse
from pgent_lib.settings import Settings

MODELS = MATCHER_MODELS.schema(without=("slot",))


def fit_models(
    geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings, places: pl.DataFrame | None = None
) -> pl.DataFrame:
    """One row for each week."""
    method, rows = settings.matching.method, []
    for run, history in windows(geotags, weeks, settings):
        if method == "paper":
            fitted = [({"thresholds": dynamic_thresholds(history, week, settings)}, 0) for week in run]
        else:
            fitted = rehearse(history, run, settings, places)
        for week, (model, posts) in zip(run, fitted, strict=True):
            rows.append((week, json.dumps({"method": method} | model), posts))
    return pl.DataFrame(rows, MODELS, orient="row")


def model_of(models: pl.DataFrame, week: dt.datetime, settings: Settings) -> dict:
    texts = models["model"].filter(models["week"] == week)
    model = json.loads(texts[0]) if len(texts) else {}
    if model.get("method") != settings.matching.method:
        raise PgentError(
            f"The week of {week:%Y-%m-%d} has no model for matching.method = {settings.matching.method}. Fit it first."
        )
    return model
