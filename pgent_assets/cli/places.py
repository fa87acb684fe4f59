"""The commands about what is a place: `places` for the gazetteer, and `not-places` for town tags and bots."""

from typing import TYPE_CHECKING

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Workspace, reading, say
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import find_gazetteers

if TYPE_CHECKING:
    from pgent_assets.home.store import Store


MOST_LISTED = 15  # of each kind


@click.group()
def places() -> None:
    """Keep the gazetteer: the names of the city's venues, streets and districts."""


@places.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.city
@options.bbox
@click.option("--name-column", metavar="NAME", help="The column of names, if it has an unusual name.")
@click.option("--encoding", metavar="NAME", help="The text encoding of these CSV or TSV files.  [default: utf-8]")
@click.option(
    "--datum", type=click.Choice(["wgs84", "gcj02", "bd09"]), help="The system of these files' positions in China."
)
@options.workspace
def add(
    files: tuple[str, ...], name_column: str | None, encoding: str | None, datum: str | None, workspace: Workspace
) -> None:
    """Read gazetteer files.

    They may be OpenStreetMap extracts, Overpass replies, GeoNames dumps, Overture files, GTFS feeds, GeoJSON,
    GeoPackages, Shapefiles, or tables with the columns name, lat and lon. Only what lies in the city is kept.
    """
    from pgent_assets.ingestion.gazetteer_files import FileOptions
    from pgent_assets.orchestration import pipeline

    found, given = find_gazetteers(files), workspace.settings  # what this very command sets is meant for its files
    own = FileOptions(
        name_column, encoding or given.get("reading.encoding") or None, datum or given.get("reading.datum") or None
    )
    with workspace.open(may_be_empty=True) as store:
        pipeline.add_places(store, found, own)
        if "name" in workspace.city:
            _settle_named_city(store)
        lines = _after_change(store)
    say(lines)


@places.command()
@options.city
@options.bbox
@click.option(
    "--server",
    metavar="URL",
    help="The Overpass server.  [default: $PGENT_OVERPASS_URL, else the public one at overpass-api.de]",
)
@options.workspace
def fetch(server: str | None, workspace: Workspace) -> None:
    """Download the city's names from OpenStreetMap.

    It sends the city's box and nothing else. No other command uses the network.
    """
    from pgent_assets.orchestration.launch import materialize

    with workspace.open(may_be_empty=True) as store:
        if store.settings.is_regional:
            raise PgentError("The download needs a city, and this home is about a region. Add --city NAME.")
        materialize(store, {"places": {"fetch": True, "server": server}})
        lines = _after_change(store)
    say(lines)


@places.command(name="list")
@options.home
def list_files(home: Home) -> None:
    """Show the gazetteer's files, and whom to credit for them."""
    from pgent_assets.views.summary import about_gazetteer, about_place_files

    with reading(home) as store:
        say(about_gazetteer(store), about_place_files(store))


@places.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.home
def remove(files: tuple[str, ...], home: Home) -> None:
    """Take the places of these files out again. The files themselves stay."""
    from pgent_assets.orchestration.launch import materialize

    with Workspace(home).open() as store:
        materialize(store, {"places": {"remove": list(files)}})
        lines = _after_change(store)
    say(lines)


def _settle_named_city(store: "Store") -> None:
    """The new places may tell which of several towns of that name is meant. If not, the user must."""
    from pgent_assets.home import input_state
    from pgent_lib.places.city_lookup import require_box

    city = input_state.inferred_city(store)
    require_box(store, city)
    input_state.save_city(store, city)


def _after_change(store: "Store") -> list[str]:
    from pgent_assets.views.advice import command
    from pgent_assets.views.summary import about_gazetteer, about_place_files

    run = command(store.home, "run" if store.value("SELECT count(*) FROM slot_inputs") else "run FILE...")
    return [*about_gazetteer(store), *about_place_files(store), f"Next: {run}"]


@click.command("not-places")
@click.option("--venue", "venues", metavar="LAT,LON", multiple=True, help="This point is a real place. Saved.")
@click.option("--town-tag", "town_tags", metavar="LAT,LON", multiple=True, help="This point is a town's tag. Saved.")
@click.option("--person", "people", metavar="USER", multiple=True, help="This id or handle is no bot. Saved.")
@click.option("--bot", "bots", metavar="USER", multiple=True, help="This id or handle is a bot. Saved.")
@click.option("--all", "everything", is_flag=True, help=f"List all, not the {MOST_LISTED} largest of each kind.")
@options.home
def not_places(everything: bool, home: Home, **rulings: tuple[str, ...]) -> None:
    """List the town tags and bots whose geotags are left out, or overrule the list."""
    from pgent_assets.home.input_state import require_city
    from pgent_assets.orchestration import pipeline
    from pgent_assets.planning.not_places import refresh
    from pgent_assets.views.not_places import listing, overrule

    with Workspace(home).open() as store:
        require_city(store, by="The list of town tags and bots", with_evidence=False)
        pipeline.ingest(store, [])
        overrule(store, **rulings)
        refresh(store)
        lines = list(listing(store, None if everything else MOST_LISTED))
    if any(rulings.values()):
        lines.append(f"Saved in {home.settings.name}. `pgent run` brings the results up to date.")
    else:
        lines.append("To overrule this, add --venue LAT,LON, --town-tag LAT,LON, --person USER or --bot USER.")
    say(lines)
