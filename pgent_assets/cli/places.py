"""`pgent places`.

`pgent not-places`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from pgent_assets.cli.common import home_option, say, set_option, warn, working_in
from pgent_assets.home.paths import Home
from pgent_lib.reading.files import find_gazetteers

if TYPE_CHECKING:
    from pgent_assets.home.store import Store


MOST_LISTED = 15  # of each kind


def city_options(command: Callable) -> Callable:
    """`--city` and `--bbox`."""
    name = click.option("--city", metavar="NAME", help='The city, such as Nairobi or "Barcelona, Spain". Saved.')
    return name(click.option("--bbox", metavar="W,S,E,N", help="The city's edges in degrees. Saved.")(command))


@contextmanager
def working_in_city(
    home: Home, assignments: Iterable[str], name: str | None, bbox: str | None, timezone: str | None = None
) -> Iterator["Store"]:
    """`working_in`, where a name alone replaces the saved box, and a box alone the saved name."""
    from pgent_assets.home import intake, settings_file

    old = settings_file.load(home).city
    options = {"name": name, "bbox": bbox, "timezone": timezone}
    stated = [key for key, value in options.items() if value]
    if name:
        from pgent_lib.places.towns import towns_named

        towns_named(name)  # an unknown name is refused before it is saved
    if name or bbox:
        options |= {key: "" for key in ("name", "bbox") if getattr(old, key) and not options[key]}
    with working_in(home, assignments, **options) as store:
        if stated:
            intake.move_city(store, old.bbox, stated)
        yield store


@click.group()
def places() -> None:
    """Keep the gazetteer: the names of the city's venues, streets and districts."""


@places.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@city_options
@click.option("--name-column", metavar="NAME", help="The column of names, if it has an unusual name.")
@set_option
@home_option
def add(
    files: tuple[str, ...],
    city: str | None,
    bbox: str | None,
    name_column: str | None,
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Read gazetteer files.

    They may be OpenStreetMap extracts, Overpass replies, GeoNames dumps, Overture files, GTFS feeds, GeoJSON,
    GeoPackages, Shapefiles, or tables with the columns name, lat and lon. Only what lies in the city is kept.
    """
    from pgent_assets.orchestration import pipeline

    found = find_gazetteers(files)
    with working_in_city(home, assignments, city, bbox) as store:
        pipeline.add_places(store, found, name_column)
        if city:
            _settle_named_city(store)
        lines = _after_change(store)
    say(lines)


@places.command()
@city_options
@click.option(
    "--server",
    metavar="URL",
    help="The Overpass server.  [default: $PGENT_OVERPASS_URL, else the public one at overpass-api.de]",
)
@set_option
@home_option
def fetch(city: str | None, bbox: str | None, server: str | None, assignments: tuple[str, ...], home: Home) -> None:
    """Download the city's names from OpenStreetMap.

    It sends the city's box and nothing else. No other command uses the network.
    """
    from pgent_assets.orchestration.launch import materialize

    with working_in_city(home, assignments, city, bbox) as store:
        materialize(store, {"places": {"fetch": True, "server": server}})
        lines = _after_change(store)
    say(lines)


@places.command(name="list")
@home_option
def list_files(home: Home) -> None:
    """Show the gazetteer's files, and whom to credit for them."""
    from pgent_assets.home.opening import open_store
    from pgent_assets.insight.summary import about_gazetteer, about_place_files

    with open_store(home, read_only=True, wait=warn) as store:
        say(about_gazetteer(store), about_place_files(store))


@places.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@home_option
def remove(files: tuple[str, ...], home: Home) -> None:
    """Take the places of these files out again. The files themselves stay."""
    from pgent_assets.orchestration.launch import materialize

    home.require_data()
    with working_in(home) as store:
        materialize(store, {"places": {"remove": list(files)}})
        lines = _after_change(store)
    say(lines)


def _settle_named_city(store: "Store") -> None:
    """The new places may tell which of several towns of that name is meant. If not, the user must."""
    from pgent_assets.home import intake
    from pgent_lib.places.city_lookup import require_box

    city = intake.inferred_city(store)
    require_box(store, city)
    intake.save_city(store, city)


def _after_change(store: "Store") -> list[str]:
    from pgent_assets.insight.advice import command
    from pgent_assets.insight.summary import about_gazetteer, about_place_files

    run = command(store.home, "run" if store.value("SELECT count(*) FROM slot_inputs") else "run FILE...")
    return [*about_gazetteer(store), *about_place_files(store), f"Next: {run}"]


@click.command("not-places")
@click.option("--venue", "venues", metavar="LAT,LON", multiple=True, help="This point is a real place. Saved.")
@click.option("--town-tag", "town_tags", metavar="LAT,LON", multiple=True, help="This point is a town's tag. Saved.")
@click.option("--person", "people", metavar="USER", multiple=True, help="This id or handle is no bot. Saved.")
@click.option("--bot", "bots", metavar="USER", multiple=True, help="This id or handle is a bot. Saved.")
@click.option("--all", "everything", is_flag=True, help=f"List all, not the {MOST_LISTED} largest of each kind.")
@home_option
def not_places(everything: bool, home: Home, **rulings: tuple[str, ...]) -> None:
    """List the town tags and bots whose geotags are left out, or overrule the list."""
    from pgent_assets.insight.not_places import listing, overrule
    from pgent_assets.orchestration import pipeline
    from pgent_assets.planning.not_places import refresh

    home.require_data()
    with working_in(home) as store:
        pipeline.ingest(store, [])
        overrule(store, **rulings)
        refresh(store)
        lines = list(listing(store, None if everything else MOST_LISTED))
    if any(rulings.values()):
        lines.append(f"Saved in {home.settings.name}. `pgent run` brings the results up to date.")
    else:
        lines.append("To overrule this, add --venue LAT,LON, --town-tag LAT,LON, --person USER or --bot USER.")
    say(lines)
