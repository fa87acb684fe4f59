"""Who is asked to pay for which map. Only when a person contributed decides it."""

import polars as pl

from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import budget
from pgent_lib.privacy.settings import micros


def turns_for(rows: pl.DataFrame, periods: list[range], series: Series) -> pl.DataFrame:
    """`rows` has `user_id`, `slot_number` and `start`.

    A period without stated ends spans, for each person, the weeks from their own first row to their last: if anyone's
    rows could stretch it, one contributor could push many others over budget and out of the map.
    """
    if series.period != "all" or series.dates_stated:
        return budget.turns_in(rows, periods, series.epsilon)
    spans = rows.group_by("user_id", "start").agg(budget.spanning(pl.min("slot_number"), pl.max("slot_number")))
    return spans.with_columns(cost=pl.lit(micros(series.epsilon), pl.Int64))
