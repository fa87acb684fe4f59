"""`pgent export`."""

from pathlib import Path

import click

from pgent_assets.cli.common import OUT_FILE, home_option, say
from pgent_assets.home.paths import Home
from pgent_lib.catalog import release as public


@click.command()
@click.option("--out", type=OUT_FILE, required=True, help=".parquet, .csv or .geojson")
@click.option(
    "--table",
    type=click.Choice([table.name for table in (public.SANITIZED_GEOCODES, public.PLACE_COUNTS, public.MENUS)]),
    default=public.SANITIZED_GEOCODES.name,
    show_default=True,
)
@home_option
def export(out: Path, table: str, home: Home) -> None:
    """Write a table of the public file in another format."""
    from pgent_assets.home.opening import released_file
    from pgent_assets.insight.exporting import export_table

    rows = export_table(released_file(home, "restricted"), next(t for t in public.TABLES if t.name == table), out)
    say([f"Wrote {rows:,} rows to {out}"])
