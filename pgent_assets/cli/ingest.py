"""`pgent ingest`."""

import click

from pgent_assets.cli.common import home_option, say, set_option, timezone_option
from pgent_assets.cli.demo import keep_apart_from_demo
from pgent_assets.cli.places import city_options, working_in_city
from pgent_assets.home.paths import Home
from pgent_lib.reading.files import find_inputs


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
