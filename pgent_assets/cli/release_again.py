"""`pgent release-again`."""

import datetime as dt

import click

from pgent_assets.cli.common import day_options, home_option, say, set_option, working_in
from pgent_assets.home.paths import Home


@click.command("release-again")
@day_options(required=True)
@set_option
@home_option
def release_again(first_day: dt.date, last_day: dt.date, assignments: tuple[str, ...], home: Home) -> None:
    """Draw anew for released slots, and charge their authors again.

    Authors who have no budget left keep their old rows.
    """
    from pgent_assets.insight import summary
    from pgent_assets.orchestration import pipeline

    home.require_data()
    with working_in(home, assignments) as store:
        before = store.value("SELECT count(*) FROM ledger.draws")
        pipeline.run(store, [], first_day, last_day, release_again=True)
        drawn = store.value("SELECT count(*) FROM ledger.draws") - before
        lines = [
            f"New draws: {drawn:,}. Authors with no budget left keep their old rows.",
            *summary.about_results(store),
            *summary.about_budget(store),
        ]
    say(lines)
