"""`pgent run`."""

import datetime as dt

import click

from pgent_assets.cli.common import day_options, home_option, say, set_option, timezone_option, working_in
from pgent_assets.cli.demo import keep_apart_from_demo
from pgent_assets.cli.places import add_places, bbox_option
from pgent_assets.home.paths import Home
from pgent_lib.reading.files import find_files


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@timezone_option
@bbox_option
@click.option("--places", metavar="FILE", multiple=True, help="A gazetteer to add, as `pgent places add` does.")
@day_options()
@set_option
@home_option
def run(
    files: tuple[str, ...],
    timezone: str | None,
    bbox: str | None,
    places: tuple[str, ...],
    first_day: dt.date | None,
    last_day: dt.date | None,
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Ingest, compute the missing and stale slots, and publish.

    The first run takes the area and the time zone from the geotags unless they are given.
    To tune without spending any budget, add --set privacy.release=false.
    """
    from pgent_assets.insight import summary
    from pgent_assets.orchestration import pipeline

    found = find_files(files) if files else []
    if not (found or home.inbox_files()):
        home.require_data()
    with working_in(home, assignments, timezone=timezone, bbox=bbox) as store:
        keep_apart_from_demo(home, found)
        add_places(store, find_files(places) if places else [])
        slots = pipeline.run(store, found, first_day, last_day)
        done = f"Slots brought up to date: {slots:,}." if slots else "Nothing to do: every slot is up to date."
        lines = [*summary.about_posts(store), *summary.about_city(store), done, *summary.about_results(store)]
    say(lines)
