"""`pgent counts`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pgent_assets.cli.common import (
    OUT_FILE,
    OUT_HELP,
    figure_options,
    home_option,
    query_options,
    say,
    set_option,
    show_option,
    working_in,
)
from pgent_assets.home.paths import Home
from pgent_lib.figures import choose_shown, require_drawable

if TYPE_CHECKING:
    from pgent_assets.home.store import Store
    from pgent_lib.counts.query import Query


@click.command()
@query_options
@click.option("--out", type=OUT_FILE, help=OUT_HELP)
@show_option
@figure_options
@set_option
@home_option
def counts(
    out: Path | None,
    show: str | None,
    title: str | None,
    credit: str | None,
    assignments: tuple[str, ...],
    home: Home,
    **stated: Any,
) -> None:
    """Count authors by area and period. It is exact and private, and spends nothing.

    `pgent release counts` makes a version that may be published.
    """
    from pgent_assets.counts.exact import summary
    from pgent_assets.insight.outputs import Output, write_counts
    from pgent_assets.orchestration import pipeline
    from pgent_lib.catalog.counts import COUNTS
    from pgent_lib.counts.query import Query

    query, output = Query.parse(stated, "the counts"), out and Output(home, out, show, title, credit)
    home.require_data()
    with working_in(home, assignments) as store:
        if output and output.is_figure:
            _require_figure(store, query, show)
        found = pipeline.count(store, query)
        lines = summary(found)
        if output:
            lines += write_counts(output.of(store, "warehouse"), COUNTS, [(found.rows, found.areas)])
    say(lines)


def _require_figure(store: "Store", query: "Query", show: str | None) -> None:
    """Refuse a figure that cannot be drawn, before anything is geocoded or counted."""
    from pgent_assets.counts.inputs import labels_of
    from pgent_assets.orchestration import pipeline
    from pgent_assets.planning.timeline import Timeline
    from pgent_lib.counts.periods import asked_periods

    choose_shown(show, is_subset=bool(query.topic or query.labels), has_rate=bool(query.per))
    pipeline.read_inputs(store)
    periods = asked_periods(query.period, query.first_day, query.last_day, Timeline(store).closed_slots())
    labels, _ = labels_of(store, query)
    require_drawable(len(periods), len(query.label_values or labels.values) if labels else 1)
