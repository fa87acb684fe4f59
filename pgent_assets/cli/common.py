"""Options and terminal output that the commands share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.home.paths import Home

if TYPE_CHECKING:
    from pgent_assets.home.store import Store

home_option = click.option(
    "--home",
    metavar="DIR",
    callback=lambda context, option, path: Home.locate(path),
    help="The folder with the settings and DuckDB files.  [default: $PGENT_HOME, else ./pgent_home]",
)
timezone_option = click.option("--timezone", metavar="TZ", help="The city's time zone, such as Africa/Nairobi. Saved.")
set_option = click.option(
    "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Change a setting in pgent.toml. Saved."
)
OUT_FILE = click.Path(dir_okay=False, path_type=Path)


def day_options(*, required: bool = False) -> Callable[[Callable], Callable]:
    """`--from` and `--to`, as the dates `first_day` and `last_day`."""
    day = partial(
        click.option,
        type=click.DateTime(["%Y-%m-%d"]),
        callback=lambda context, option, value: value and value.date(),
        metavar="DATE",
        required=required,
    )
    first = day("--from", "first_day", help="First local date, as 2017-04-22.")
    last = day("--to", "last_day", help="Last local date, included.")
    return lambda command: first(last(command))


def key_values(assignments: Iterable[str], option: str) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in assignments]
    if wrong := [key for key, equals, _ in parts if not equals]:
        raise click.BadParameter(f"{wrong[0]!r} is not KEY=VALUE.", param_hint=option)
    return {key.strip(): value.strip() for key, _, value in parts}


def say(*paragraphs: Iterable[str]) -> None:
    for lines in paragraphs:
        for line in lines:
            click.echo(line)


def warn(message: str) -> None:
    click.echo(message, err=True)


@contextmanager
def working_in(home: Home, assignments: Iterable[str] = (), **city: str | None) -> Iterator["Store"]:
    """The open store, with the given settings saved and progress bars on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

    from pgent_assets.home import settings_file
    from pgent_assets.home.store import open_store

    changes = {f"city.{key}": value for key, value in city.items() if value is not None}
    changes |= key_values(assignments, "--set")
    settings_file.changed(settings_file.load(home), changes)  # a mistake is refused before any waiting

    console = Console(stderr=True)
    columns = "{task.description:<20}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    with (
        open_store(home, wait=warn) as store,
        Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4) as progress,
    ):

        def show(task: str, done: int, total: int) -> None:
            if task not in bars:
                bars[task] = progress.add_task(task)
            progress.update(bars[task], completed=done, total=total)

        store.on_progress = show
        store.change_settings(settings_file.changed(store.settings, changes))
        if changes:
            warn(f"Saved in {home.settings.name}: {', '.join(changes)}.")
        yield store
