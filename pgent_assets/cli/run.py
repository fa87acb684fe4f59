"""`pgent run`.

`pgent ingest`.

`pgent status`.

`pgent ui`: Dagster's web server and daemon for one home.
"""

import datetime as dt
import socket
from pathlib import Path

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
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_gazetteers, find_inputs

HOST = "127.0.0.1"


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


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@city_options
@timezone_option
@set_option
@home_option
def ingest(
    files: tuple[str, ...],
    city: str | None,
    bbox: str | None,
    timezone: str | None,
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Read files, folders or globs into the posts table."""
    from pgent_assets.insight import advice, summary
    from pgent_assets.orchestration import pipeline

    found = find_inputs(files)
    with working_in_city(home, assignments, city, bbox, timezone) as store:
        keep_apart_from_demo(home, found)
        pipeline.ingest(store, found, any_city=True)
        lines = [*summary.about_posts(store), *advice.about_other_cities(store)]
    say(lines)


@click.command()
@home_option
def status(home: Home) -> None:
    """Show slots done and stale, rejected rows and budget spent."""
    from pgent_assets.home.database import LockedError
    from pgent_assets.home.opening import open_store
    from pgent_assets.insight import summary
    from pgent_assets.release.summary import about_budget

    try:
        with open_store(home, read_only=True, wait=None) as store:
            say(summary.about_input(store), summary.about_slots(store))
            say(summary.about_results(store), about_budget(store))
    except LockedError as busy:
        say([f"{busy} Ask again when it has finished."])


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option(
    "--assets",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A Python file with Dagster assets of your own, to load beside ours.",
)
@home_option
def ui(port: int, assets: Path | None, home: Home) -> None:
    """Open the Dagster web UI for this home, on loopback."""
    from pgent_assets.home import settings_file

    settings_file.load(home)
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise PgentError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    say([f"Dagster for {home.path} is starting at http://{HOST}:{port} (Ctrl-C stops it)."])
    from pgent_assets.orchestration.instance import serve

    serve(home, HOST, port, assets)
