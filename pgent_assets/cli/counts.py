"""`pgent counts`."""

from pathlib import Path
from typing import Any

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


@click.command()
@query_options
@click.option("--out", type=OUT_FILE, help=OUT_HELP)
@show_option
@figure_options
@set_option
@home_option
def counts(
    out: Path | None,
    show: str,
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
        found = pipeline.count(store, query)
        lines = summary(found)
        if output:
            output = output.of("warehouse", is_synthetic=bool(store.meta("warehouse", "synthetic")))
            lines += write_counts(output, COUNTS, [(found.rows, found.areas)])
    say(lines)
