"""Acts on what is released: `forget`, `release-again` and `export`."""

import datetime as dt
from pathlib import Path

import click

from pgent_assets.catalog import public
from pgent_assets.commands.common import DAY, OUT_FILE, home_option, say, set_option, working_in
from pgent_assets.home import Home


@click.command()
@click.argument("user_ids", metavar="USER_ID...", nargs=-1, required=True)
@home_option
def forget(user_ids: tuple[str, ...], home: Home) -> None:
    """Erase authors from the warehouse and the public file, for good."""
    from pgent_assets import pipeline
    from pgent_assets.ingestion import withdrawals

    home.require_data()
    ids = sorted({user_id.strip() for user_id in user_ids})
    with working_in(home) as store:
        ((posts, found),) = store.rows(
            "SELECT count(*), count(DISTINCT user_id) FROM posts WHERE user_id IN (SELECT unnest($ids))", ids=ids
        )
        withdrawals.record(store, "SELECT 'forget', unnest($ids), NULL", ids=ids)
        pipeline.ingest(store, [])
    say(
        [
            f"Erased {posts:,} posts by {found:,} of the {len(ids):,} ids given. No file brings those authors back.",
            "Their spending stays counted. `pgent run` recomputes what was derived from them.",
            "Your input files, and exports and reports saved elsewhere, are not changed.",
        ]
    )


@click.command("release-again")
@click.option("--from", "first", type=DAY, metavar="DATE", required=True, help="First local date, as 2017-04-22.")
@click.option("--to", "last", type=DAY, metavar="DATE", required=True, help="Last local date, included.")
@set_option
@home_option
def release_again(first: dt.datetime, last: dt.datetime, assignments: tuple[str, ...], home: Home) -> None:
    """Draw anew for released slots, and charge their authors again.

    Authors who have no budget left keep their old rows.
    """
    from pgent_assets import pipeline, summary

    home.require_data()
    with working_in(home, assignments) as store:
        pipeline.run(store, [], first.date(), last.date(), release_again=True)
        lines = [*summary.about_results(store), *summary.about_budget(store)]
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
