"""The commands that read posts and place them: `run`, `ingest`, `status` and `ui`."""

import datetime as dt
import socket
from pathlib import Path

import click

from pgent_assets.cli import options
from pgent_assets.cli.demo import keep_apart_from_demo
from pgent_assets.cli.terminal import Consent, Workspace, say
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_gazetteers, find_inputs

HOST = "127.0.0.1"


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@options.timezone
@options.city
@options.bbox
@options.region
@click.option("--places", metavar="FILE", multiple=True, help="A gazetteer to add, as `pgent places add` does.")
@options.days()
@options.consent
@options.workspace
def run(
    files: tuple[str, ...],
    places: tuple[str, ...],
    first_day: dt.date | None,
    last_day: dt.date | None,
    consent: Consent,
    workspace: Workspace,
) -> None:
    """Ingest, and bring the missing and stale slots up to date. It spends and publishes nothing.

    The city and its time zone come from the geotags, the place tags or the gazetteer unless they are given. Posts
    that tell no city are about a region, which is found from the places that they name.
    """
    from pgent_assets.orchestration import pipeline
    from pgent_assets.views import advice, summary

    found, gazetteers = find_inputs(files), find_gazetteers(places)
    has_input = bool(found or workspace.home.inbox_files())
    with workspace.open(dry_run=consent.dry_run, may_be_empty=has_input) as store:
        keep_apart_from_demo(store.home, found)
        slots = pipeline.run(store, found, first_day, last_day, places=gazetteers, confirm=consent)
        done = f"Slots brought up to date: {slots:,}." if slots else "Nothing to do: every slot is up to date."
        lines = [*summary.about_input(store), done, *summary.about_results(store)]
        lines += [*(summary.most_named(store) if slots else ()), *advice.after_run(store)]
    say(lines)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.city
@options.bbox
@options.timezone
@options.workspace
def ingest(files: tuple[str, ...], workspace: Workspace) -> None:
    """Read files, folders or globs into the posts table."""
    from pgent_assets.orchestration import pipeline
    from pgent_assets.views import advice, summary

    found = find_inputs(files)
    with workspace.open(may_be_empty=True) as store:
        keep_apart_from_demo(store.home, found)
        pipeline.ingest(store, found, any_city=True)
        lines = [*summary.about_posts(store), *advice.about_other_cities(store)]
    say(lines)


@click.command()
@options.home
def status(home: Home) -> None:
    """Show slots done and stale, rejected rows and budget spent."""
    from pgent_assets.home.database import LockedError
    from pgent_assets.home.opening import open_store
    from pgent_assets.release.summary import about_budget
    from pgent_assets.views import summary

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
@options.home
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
