"""`pgent export`."""

import datetime as dt
from pathlib import Path
from typing import Any

import click

from pgent_assets.cli.common import OUT_FILE, OUT_HELP, day_options, figure_options, home_option, say, show_option
from pgent_assets.home.paths import Home
from pgent_lib.catalog import EXPORTED, release


@click.command()
@click.option("--out", type=OUT_FILE, required=True, help=OUT_HELP)
@click.option("--table", type=click.Choice(list(EXPORTED)), default=release.SANITIZED_GEOCODES.name, show_default=True)
@click.option("--name", help="Only this series of area_counts.")
@day_options()
@show_option
@figure_options
@home_option
def export(
    out: Path,
    table: str,
    name: str | None,
    first_day: dt.date | None,
    last_day: dt.date | None,
    home: Home,
    **wording: Any,
) -> None:
    """Write a table for a spreadsheet or a GIS, or draw it as a map.

    Only area_counts may be published. The next three tables are restricted, and the last four private.
    """
    from pgent_assets.insight.exporting import Choice, export_table
    from pgent_assets.insight.outputs import Output

    say(export_table(home, Choice(EXPORTED[table], name, first_day, last_day), Output(home, out, **wording)))
