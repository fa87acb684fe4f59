"""`pgent run`."""

import datetime as dt

import click

from pgent_assets.cli.common import (
    Consent,
    day_options,
    home_option,
    say,
    set_option,
    spending_options,
    timezone_option,
)
from pgent_assets.cli.demo import keep_apart_from_demo
from pgent_assets.cli.places import city_options, working_in_city
from pgent_assets.home.paths import Home
from pgent_lib.reading.files import find_gazetteers, find_inputs


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@timezone_option
@city_options
@click.option("--places", metavar="FILE", multiple=True, help="A gazetteer to add, as `pgent places add` does.")
@day_options()
@spending_options
@set_option
@home_option
def run(
    files: tuple[str, ...],
    timezone: str | None,
    city: str | None,
    bbox: str | None,
    places: tuple[str, ...],
    first_day: dt.date | None,
    last_day: dt.date | None,
    consent: Consent,
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Ingest, and place the posts of the missing and stale slots. It spends and publishes nothing.

    The city and its time zone come from the geotags, the place tags or the gazetteer unless they are given.
    """
    from pgent_assets.insight import advice, summary
    from pgent_assets.orchestration import pipeline

    found, gazetteers = find_inputs(files), find_gazetteers(places)
    if not (found or home.inbox_files()):
        home.require_data()
    with working_in_city(home, assignments, city, bbox, timezone) as store:
        keep_apart_from_demo(home, found)
        slots = pipeline.run(store, found, first_day, last_day, places=gazetteers, confirm=consent)
        done = f"Slots brought up to date: {slots:,}." if slots else "Nothing to do: every slot is up to date."
        lines = [*summary.about_input(store), done, *summary.about_results(store), *advice.after_run(store)]
    say(lines)
