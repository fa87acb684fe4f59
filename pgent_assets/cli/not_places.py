"""`pgent not-places`."""

import click

from pgent_assets.cli.common import home_option, say, working_in
from pgent_assets.home.paths import Home

SHOWN = 15  # of each kind


@click.command("not-places")
@click.option("--venue", "venues", metavar="LAT,LON", multiple=True, help="This point is a real place. Saved.")
@click.option("--town-tag", "town_tags", metavar="LAT,LON", multiple=True, help="This point is a town's tag. Saved.")
@click.option("--person", "people", metavar="USER", multiple=True, help="This id or handle is no bot. Saved.")
@click.option("--bot", "bots", metavar="USER", multiple=True, help="This id or handle is a bot. Saved.")
@click.option("--all", "everything", is_flag=True, help=f"List all, not the {SHOWN} largest of each kind.")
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
        lines = list(listing(store, None if everything else SHOWN))
    if any(rulings.values()):
        lines.append(f"Saved in {home.settings.name}. `pgent run` brings the results up to date.")
    else:
        lines.append("To overrule this, add --venue LAT,LON, --town-tag LAT,LON, --person USER or --bot USER.")
    say(lines)
