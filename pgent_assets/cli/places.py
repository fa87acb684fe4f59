"""`pgent places`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli.common import home_option, say, set_option, working_in
from pgent_assets.home.paths import Home
from pgent_lib.places.sources.files import find_gazetteers

if TYPE_CHECKING:
    from pgent_assets.home.store import Store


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
        from pgent_lib.places.locations import towns_named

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
    """Read gazetteer files."""
    found = find_gazetteers(files)
    with working_in_city(home, assignments, city, bbox) as store:
        add_places(store, found, name_column)
        say([f"Places: {store.value('SELECT count(*) FROM places'):,}."])


def add_places(store: "Store", files: list[Path], name_column: str | None = None) -> None:
    from pgent_assets.ingestion import gazetteer

    if gazetteer.unread(store, files, name_column):
        from pgent_assets.orchestration.launch import materialize

        materialize(store, {"places": {"files": [str(file.resolve()) for file in files], "name_column": name_column}})
