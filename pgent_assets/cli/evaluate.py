"""`pgent evaluate`."""

import click

from pgent_assets.cli.common import home_option, say, set_option, working_in
from pgent_assets.home.paths import Home


@click.command()
@click.option("--sweeps", is_flag=True, help="Also run the slow sweeps over keywords and clustering.")
@set_option
@home_option
def evaluate(sweeps: bool, assignments: tuple[str, ...], home: Home) -> None:
    """Hide geotags, then score the matchers, baselines and mechanisms. It spends no budget."""
    from pgent_assets.insight.evaluating import describe_evaluation
    from pgent_assets.orchestration.launch import materialize

    home.require_data()
    with working_in(home, assignments) as store:
        materialize(store, {"evaluation": {"sweeps": sweeps}})
        say(describe_evaluation(store))
