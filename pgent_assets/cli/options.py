"""The options that several commands share."""

from collections.abc import Callable, Iterable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from pgent_assets.cli.terminal import Consent, Workspace
from pgent_assets.home.paths import Home
from pgent_lib.catalog.counts import AUTHORS_WHO
from pgent_lib.figures import SHOWN

home = click.option(
    "--home",
    metavar="DIR",
    callback=lambda context, option, path: Home.locate(path),
    help="The folder with the settings and DuckDB files.  [default: $PGENT_HOME, else ./pgent_home]",
)
# These four go above `workspace`, which takes their values.
city = click.option("--city", "city_name", metavar="NAME", help='The city, as Nairobi or "Barcelona, Spain". Saved.')
bbox = click.option("--bbox", "city_bbox", metavar="W,S,E,N", help="The city's edges in degrees. Saved.")
timezone = click.option("--timezone", "city_timezone", metavar="TZ", help="The time zone, as Africa/Nairobi. Saved.")
region = click.option(
    "--region",
    "regions",
    metavar="NAME",
    multiple=True,
    help='A country or state that the posts are about, as Kerala or "Georgia, US", or world. Repeatable. Saved.',
)
OUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUT_HELP = "A table (.csv, .parquet), a GIS file (.geojson, .gpkg) or a figure (.png, .svg, .pdf)."
PERIOD = click.Choice(["slot", "day", "week", "all"])
show = click.option(
    "--show",
    type=click.Choice(SHOWN),
    help="What a figure shades.  [default: rate with --per, else located with a topic or labels, else authors]",
)


def days(*, required: bool = False) -> Callable[[Callable], Callable]:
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


def query(command: Callable) -> Callable:
    """The fields of `counts.query.Query`."""
    for option in (
        click.option("--save-as", metavar="NAME", help="The name to store the areas under.  [default: the file's]"),
        click.option("--layer", help="The file's layer, if several hold polygons."),
        click.option("--name-column", metavar="COLUMN", help="The file's column of names, if it is not clear."),
        click.option("--per", metavar="COLUMN", help="Add a rate for each thousand of this, such as population."),
        click.option("--label-values", metavar="A,B", multiple=True, help="The labels to count. A release needs them."),
        click.option(
            "--label-column", metavar="NAME", help="The column of labels.  [default: label, or the only other]"
        ),
        click.option("--labels", metavar="FILE", help="Count each label of this table, joined by post_id or user_id."),
        days(),
        click.option(
            "--topic",
            metavar="WORDS",
            multiple=True,
            help="Only authors who mention it, as 'power & out*, flood*, -powerball'.",
        ),
        click.option("--period", type=PERIOD, default="week", show_default=True, help="The time that a count covers."),
        click.option(
            "--of",
            type=click.Choice(list(AUTHORS_WHO)),
            help="Where posts were written, the places that they name, or the home in the author's profile.  "
            "[default: written if the home has a city, else mentioned]",
        ),
        click.option(
            "--by",
            metavar="AREAS",
            required=True,
            help="country, region, town, a file of polygons, a stored set, or h3:RESOLUTION.",
        ),
    ):
        command = option(command)
    return command


def figure(command: Callable) -> Callable:
    credit = click.option("--credit", help="Words for a figure's credit line, such as the source of the areas.")
    return click.option("--title", help="A figure's title.")(credit(command))


def consent(command: Callable) -> Callable:
    """`--yes` and `--dry-run`, as the one argument `consent`."""

    @click.option("--yes", "-y", is_flag=True, help="Do not ask, and release even if the preview shows a mistake.")
    @click.option("--dry-run", is_flag=True, help="Print the preview and stop. Nothing is spent, and no setting saved.")
    @wraps(command)
    def with_consent(*, yes: bool, dry_run: bool, **options: Any) -> None:
        command(consent=Consent(yes, dry_run), **options)

    return with_consent


def workspace(command: Callable) -> Callable:
    """`--set` and `--home`, with `--region` and any of the city's options, as the one argument `workspace`."""

    @click.option(
        "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Change a setting in pgent.toml. Saved."
    )
    @home
    @wraps(command)
    def with_workspace(*, home: Home, assignments: tuple[str, ...], **options: Any) -> None:
        city = {key: value for key in ("name", "bbox", "timezone") if (value := options.pop(f"city_{key}", None))}
        settings = key_values(assignments, "--set")
        if regions := options.pop("regions", None):
            settings["mentions.region"] = ";".join(regions)
        command(workspace=Workspace(home, settings, city), **options)

    return with_workspace


def key_values(assignments: Iterable[str], option: str) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in assignments]
    if wrong := [key for key, equals, _ in parts if not equals]:
        raise click.BadParameter(f"{wrong[0]!r} is not KEY=VALUE.", param_hint=option)
    return {key.strip(): value.strip() for key, _, value in parts}
