"""Getting posts in and results out: `demo`, `ingest`, `run` and `status`."""

import datetime as dt
import os
import shlex
from pathlib import Path

import click

from pgent_assets.commands.common import day_options, home_option, say, set_option, timezone_option, working_in
from pgent_assets.home import Home
from pgent_lib.errors import PgentError
from pgent_lib.reading.files import find_files

DEMO_FILE = "synthetic_melbourne.parquet"


@click.command()
@home_option
def demo(home: Home) -> None:
    """Do the whole job on a synthetic Melbourne."""
    from pgent_assets import pipeline, summary
    from pgent_assets.home import replacing
    from pgent_lib import synthetic

    file = home.path / DEMO_FILE
    with working_in(home) as store:
        if not file.exists():
            if store.value("SELECT count(*) FROM posts") or home.file("ledger").exists():
                raise PgentError(f"{home.path} holds other data. Give the demo its own folder with --home.")
            with replacing(file) as draft:
                synthetic.make_city().drop("true_lat", "true_lon").write_parquet(draft)
        pipeline.run(store, [file])
        lines = [*summary.about_posts(store), *summary.about_city(store), *summary.about_results(store)]
    where = "" if home == Home.locate() else f" --home {shlex.quote(str(home.path))}"
    say(
        ["This is a synthetic Melbourne: every author, post and event is made up.", *lines, "", "Try next:"],
        (
            f"  {f'pgent {command}{where}':<{len(where) + 18}}{purpose}"
            for command, purpose in (
                ("evaluate", "how accurate it is, beside the baselines"),
                ("report", "a map of the results, as one HTML page"),
                ("ui", "the assets in Dagster's web UI"),
            )
        ),
        ["For your own archive: pgent run FILE... --home my_city"],
    )


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@timezone_option
@set_option
@home_option
def ingest(files: tuple[str, ...], timezone: str | None, assignments: tuple[str, ...], home: Home) -> None:
    """Read files, folders or globs into the posts table."""
    from pgent_assets import pipeline, summary

    found = find_files(files)
    with working_in(home, assignments, timezone=timezone) as store:
        _keep_apart_from_demo(home, found)
        pipeline.ingest(store, found, any_city=True)
        lines = summary.about_posts(store)
    say(lines)


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@timezone_option
@click.option("--bbox", metavar="W,S,E,N", help="The city's edges in degrees. Saved.")
@day_options()
@set_option
@home_option
def run(
    files: tuple[str, ...],
    timezone: str | None,
    bbox: str | None,
    first_day: dt.date | None,
    last_day: dt.date | None,
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Ingest, compute the missing and stale slots, and publish.

    The first run takes the area and the time zone from the geotags unless they are given.
    To tune without spending any budget, add --set privacy.release=false.
    """
    from pgent_assets import pipeline, summary

    found = find_files(files) if files else []
    if not (found or home.inbox_files()):
        home.require_data()
    with working_in(home, assignments, timezone=timezone, bbox=bbox) as store:
        _keep_apart_from_demo(home, found)
        slots = pipeline.run(store, found, first_day, last_day)
        done = f"Slots brought up to date: {slots:,}." if slots else "Nothing to do: every slot is up to date."
        lines = [*summary.about_posts(store), *summary.about_city(store), done, *summary.about_results(store)]
    say(lines)


@click.command()
@home_option
def status(home: Home) -> None:
    """Show slots done and stale, rejected rows and budget spent."""
    from pgent_assets import summary
    from pgent_assets.storage.database import LockedError
    from pgent_assets.storage.store import open_store

    try:
        with open_store(home, read_only=True, wait=None) as store:
            store.check_ledger()
            say(*(part(store) for part in (summary.about_posts, summary.about_city, summary.about_slots)))
            say(summary.about_results(store), summary.about_budget(store))
    except LockedError as busy:
        say([f"{busy} Ask again when it has finished."])


def _keep_apart_from_demo(home: Home, files: list[Path]) -> None:
    """The demo and a user's first own run would otherwise both land in the default home."""
    chosen = click.get_current_context().get_parameter_source("home") is not click.core.ParameterSource.DEFAULT
    if files and (home.path / DEMO_FILE).exists() and not (chosen or os.environ.get("PGENT_HOME")):
        raise PgentError(f"{home.path} holds the demo's synthetic city. Give your archive its own folder with --home.")
