"""Acts on what is released: `forget`, `release-again` and `export`."""

import datetime as dt
from pathlib import Path

import click

from pgent_assets.catalog import public
from pgent_assets.commands.common import OUT_FILE, day_options, home_option, say, set_option, warn, working_in
from pgent_assets.home import Home


@click.command()
@click.argument("user_ids", metavar="USER_ID...", nargs=-1, required=True)
@home_option
def forget(user_ids: tuple[str, ...], home: Home) -> None:
    """Erase authors, named by id or handle, from the warehouse and the public file, for good."""
    from pgent_assets import pipeline
    from pgent_assets.ingestion import withdrawals

    home.require_data()
    with working_in(home) as store:
        try:
            erased = [withdrawals.forget(store, name.strip()) for name in dict.fromkeys(user_ids)]
        finally:
            pipeline.ingest(store, [])
    if unknown := [str(position) for position, count in enumerate(erased, start=1) if not count]:
        warn(f"Nothing is stored for argument {', '.join(unknown)}. Check the spelling. It is blocked all the same.")
    say(
        [
            f"Erased {sum(erased):,} posts and readings. No file brings those authors back.",
            "Their spending stays counted. `pgent run` recomputes what was derived from them.",
            "Your input files, and exports and reports saved elsewhere, are not changed.",
        ]
    )


@click.command("release-again")
@day_options(required=True)
@set_option
@home_option
def release_again(first_day: dt.date, last_day: dt.date, assignments: tuple[str, ...], home: Home) -> None:
    """Draw anew for released slots, and charge their authors again.

    Authors who have no budget left keep their old rows.
    """
    from pgent_assets import pipeline, summary

    home.require_data()
    with working_in(home, assignments) as store:
        before = store.value("SELECT count(*) FROM ledger.draws")
        pipeline.run(store, [], first_day, last_day, release_again=True)
        drawn = store.value("SELECT count(*) FROM ledger.draws") - before
        lines = [
            f"New draws: {drawn:,}. Authors with no budget left keep their old rows.",
            *summary.about_results(store),
            *summary.about_budget(store),
        ]
    say(lines)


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
    from pgent_assets.storage.public import export_table

    rows = export_table(home.require_public(), next(t for t in public.TABLES if t.name == table), out)
    say([f"Wrote {rows:,} rows to {out}"])
