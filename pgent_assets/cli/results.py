"""The commands that show results: `counts`, `export` and `report`."""

import datetime as dt
import os
from pathlib import Path
from typing import Any

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Workspace, say
from pgent_assets.home.paths import Home
from pgent_lib.catalog import EXPORTED, release
from pgent_lib.catalog.mentions import MENTIONS
from pgent_lib.figures import choose_shown


@click.command()
@options.query
@click.option("--out", type=options.OUT_FILE, help=options.OUT_HELP)
@options.show
@options.figure
@options.workspace
def counts(
    out: Path | None, show: str | None, title: str | None, credit: str | None, workspace: Workspace, **stated: Any
) -> None:
    """Count the authors who were in each area, wrote about it, or say that they live there.

    It is exact and private, and spends nothing. `pgent release counts` makes a version that may be published.
    """
    from pgent_assets.counts.summary import summary
    from pgent_assets.orchestration import pipeline
    from pgent_assets.views.outputs import Output, write_counts
    from pgent_lib.catalog.counts import COUNTS
    from pgent_lib.counts.query import Query

    query, output = Query.parse(stated, "the counts"), out and Output(workspace.home, out, show, title, credit)
    if is_figure := bool(output and output.is_figure):
        choose_shown(show, is_subset=bool(query.topic or query.labels), has_rate=bool(query.per))
    with workspace.open() as store:
        found = pipeline.count(store, query, for_figure=is_figure)
        lines = summary(found)
        if output:
            lines += write_counts(output.of(store, "warehouse"), COUNTS, [(found.rows, found.areas)])
    say(lines)


@click.command()
@click.option("--out", type=options.OUT_FILE, required=True, help=options.OUT_HELP)
@click.option("--table", type=click.Choice(list(EXPORTED)), default=release.SANITIZED_GEOCODES.name, show_default=True)
@click.option("--name", help="Only this series of area_counts.")
@options.days()
@options.show
@options.figure
@options.home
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

    Only area_counts may be published. The next three tables are restricted, and the others private.
    """
    from pgent_assets.views.exporting import Choice, export_table
    from pgent_assets.views.outputs import Output

    choice, output = Choice(EXPORTED[table], name, first_day, last_day), Output(home, out, **wording)
    if choice.table is MENTIONS:
        _refresh_mentions(home, first_day, last_day)
    say(export_table(home, choice, output))


def _refresh_mentions(home: Home, first_day: dt.date | None, last_day: dt.date | None) -> None:
    """A home that cannot be written to gives what it has."""
    from pgent_assets.orchestration import pipeline

    if os.access(home.path, os.W_OK):
        with Workspace(home).open() as store:
            pipeline.refresh_mentions(store, first_day, last_day)


@click.command()
@click.option(
    "--out", type=options.OUT_FILE, help="The page.  [default: report.html or public_report.html in the home]"
)
@click.option("--public", is_flag=True, help="Build it from the public file alone, to be shared.")
@click.option(
    "--tiles",
    metavar="URL",
    help="Offer an online map, as https://HOST/{z}/{x}/{y}.png. Its requests tell that server where the reader looks.",
)
@click.option("--tiles-credit", metavar="TEXT", help="The credit line that those tiles require.")
@options.home
def report(out: Path | None, home: Home, **stated: Any) -> None:
    """Make one self-contained HTML page, with a map of the results."""
    from pgent_assets.home.opening import released_file
    from pgent_assets.views import reporting

    stated["out"] = out and str(out.resolve())
    request = reporting.Request.checked(home, **stated)
    if stated["public"]:  # without Dagster or the home's lock, so that whoever has only the public file can do it
        request.save(content := reporting.public_content(released_file(home, "public")), home)
        audience = "with maps of an earlier version that can show geotags" if content.shows_geotags else "safe to share"
        say([f"Public report, {audience}: {request.out}"])
        return
    from pgent_assets.orchestration.launch import materialize

    with Workspace(home).open() as store:
        materialize(store, {"report": stated})
    say([f"Private report, not to be shared: {request.out}"])
    say(["Open it in a browser. --public makes one that is safe to share."])
