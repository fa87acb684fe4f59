"""`pgent places`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli.common import home_option, say, set_option, working_in
from pgent_assets.home.paths import Home
from pgent_lib.reading.files import find_files

if TYPE_CHECKING:
    from pgent_assets.home.store import Store

bbox_option = click.option("--bbox", metavar="W,S,E,N", help="The city's edges in degrees. Saved.")


@click.group()
def places() -> None:
    """Keep the gazetteer: the names of the city's venues, streets and districts."""


@places.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@bbox_option
@click.option("--name-column", metavar="NAME", help="The column of names, if it has an unusual name.")
@set_option
@home_option
def add(
    files: tuple[str, ...], bbox: str | None, name_column: str | None, assignments: tuple[str, ...], home: Home
) -> None:
    """Read gazetteer files."""
    found = find_files(files)
    with working_in(home, assignments, bbox=bbox) as store:
        add_places(store, found, name_column)
        say([f"Places: {store.value('SELECT count(*) FROM places'):,}."])


def add_places(store: "Store", files: list[Path], name_column: str | None = None) -> None:
    from pgent_assets.ingestion import gazetteer

    if gazetteer.unread(store, files, name_column):
        from pgent_assets.orchestration.launch import materialize

        materialize(store, {"places": {"files": [str(file.resolve()) for file in files], "name_column": name_column}})
