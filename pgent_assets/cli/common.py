"""Options and terminal output that the commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError
from pgent_lib.figures import SHOWN

if TYPE_CHECKING:
    from pgent_assets.home.store import Store
    from pgent_assets.release.proposal import Preview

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
OUT_HELP = "A table (.csv, .parquet), a GIS file (.geojson, .gpkg) or a figure (.png, .svg, .pdf)."
PERIOD = click.Choice(["slot", "day", "week", "all"])
topic_option = click.option(
    "--topic",
    metavar="WORDS",
    multiple=True,
    help="Only authors who mention it, as 'power & out*, flood*, -powerball'.",
)
show_option = click.option(
    "--show",
    type=click.Choice(SHOWN),
    help="What a figure shades.  [default: rate with --per, else located with a topic or labels, else authors]",
)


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


def query_options(command: Callable) -> Callable:
    """The fields of `counts.query.Query`."""
    for option in (
        click.option("--save-as", metavar="NAME", help="The name to store the areas under.  [default: the file's]"),
        click.option("--layer", help="The file's layer, if several hold polygons."),
        click.option("--name-column", metavar="COLUMN", help="The file's column of names, if it is not clear."),
        click.option("--per", metavar="COLUMN", help="Add a rate for each thousand of this number in the areas' file."),
        click.option("--label-values", metavar="A,B", multiple=True, help="The labels to count. A release needs them."),
        click.option(
            "--label-column", metavar="NAME", help="The column of labels.  [default: label, or the only other]"
        ),
        click.option("--labels", metavar="FILE", help="Count each label of this table, joined by post_id or user_id."),
        day_options(),
        topic_option,
        click.option("--period", type=PERIOD, default="week", show_default=True, help="The time that a count covers."),
        click.option(
            "--by", metavar="AREAS", required=True, help="A file of polygons, a stored set, or h3:RESOLUTION."
        ),
    ):
        command = option(command)
    return command


def figure_options(command: Callable) -> Callable:
    credit = click.option("--credit", help="Words for a figure's credit line, such as the source of the areas.")
    return click.option("--title", help="A figure's title.")(credit(command))


def spending_options(command: Callable) -> Callable:
    """`--yes` and `--dry-run`, as the one argument `consent`."""

    @click.option("--yes", "-y", is_flag=True, help="Do not ask, and release even if the preview shows a mistake.")
    @click.option("--dry-run", is_flag=True, help="Print the preview and stop. Nothing is spent, and no setting saved.")
    @wraps(command)
    def with_consent(*, yes: bool, dry_run: bool, **options: Any) -> None:
        command(consent=Consent(yes, dry_run), **options)

    return with_consent


@dataclass(frozen=True)
class Consent:
    """The user's answer to a preview. Calling it returns only if the release may go on."""

    yes: bool
    dry_run: bool

    def __call__(self, preview: "Preview | None") -> None:
        from pgent_assets.release.proposal import NOTHING_NEW

        if bars := click.get_current_context().meta.get("bars"):
            bars.stop()
        say(preview.lines if preview else [NOTHING_NEW])
        asks = sys.stdin.isatty() and not self.yes
        if preview and (asks or self.yes or self.dry_run):
            say(f"This looks like a mistake. {mistake}" for mistake in preview.mistakes)
        if self.dry_run:
            say(["Dry run: nothing was spent or released."])
            raise click.exceptions.Exit
        if preview and asks and not click.confirm("Release it? This cannot be undone."):
            raise PgentError("Nothing was released, since you declined.")
        if preview and not (asks or self.yes):
            preview.refuse_mistakes("add --yes")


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

    from pgent_assets.home import limits, settings_file
    from pgent_assets.home.opening import open_store
    from pgent_assets.orchestration.status import mirroring

    changes = {f"city.{key}": value for key, value in city.items() if value is not None}
    changes |= key_values(assignments, "--set")
    settings_file.changed(settings_file.load(home), changes)  # a mistake is refused before any waiting

    console = Console(stderr=True)
    columns = "{task.description:<20}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    with (
        open_store(home, wait=warn) as store,
        mirroring(store),
        Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4) as progress,
    ):

        def show(task: str, done: int, total: int) -> None:
            if task not in bars:
                bars[task] = progress.add_task(task)
            progress.update(bars[task], completed=done, total=total)

        store.on_progress = show
        context = click.get_current_context()
        context.meta["bars"] = progress
        store.saves_settings = not context.params.get("dry_run")
        limits.set_settings(store, changes)
        if changes and store.saves_settings:
            warn(f"Saved in {home.settings.name}: {', '.join(changes)}.")
        yield store
