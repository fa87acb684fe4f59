"""The commands about the ranker: `evaluate`, `explain` and `train`."""

from pathlib import Path
from typing import Any

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Workspace, reading, say, warn
from pgent_assets.home.paths import Home, check_output
from pgent_lib.core.drafts import replacing

_COUNT: dict[str, Any] = {"type": click.IntRange(1), "show_default": True}


@click.command()
@click.option("--sweeps", is_flag=True, help="Also run the slow sweeps over keywords and clustering.")
@options.workspace
def evaluate(sweeps: bool, workspace: Workspace) -> None:
    """Hide geotags, then score the matchers, baselines and mechanisms. It spends no budget."""
    from pgent_assets.home.input_state import require_city
    from pgent_assets.orchestration.launch import materialize
    from pgent_assets.views.ranker import describe_evaluation

    with workspace.open() as store:
        require_city(store, by="The evaluation", with_evidence=False)
        materialize(store, {"evaluation": {"sweeps": sweeps}})
        say(describe_evaluation(store))


@click.command()
@click.argument("post_id")
@options.home
def explain(post_id: str, home: Home) -> None:
    """Show a post's candidates and the evidence for each."""
    from pgent_assets.views.ranker import explain_post

    with reading(home) as store:
        say(explain_post(store, post_id))


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=options.OUT_FILE, required=True, help="The .npz file to write.")
@click.option("--mentions", is_flag=True, help="Fit the geoparser, on labelled collections, and not the ranker.")
@click.option("--rounds", default=24, help="Times that some geotags of each city are hidden and guessed.", **_COUNT)
@click.option("--towns", default=360, type=click.IntRange(0), show_default=True, help="Generated towns to add.")
@click.option("--epochs", default=12, help="Passes over all those guesses.", **_COUNT)
@click.option(
    "--made-up",
    default=400,
    type=click.IntRange(0),
    show_default=True,
    help="With --mentions: posts in each made-up collection. These teach other languages and profiles.",
)
@options.home
def train(
    folders: tuple[Path, ...], out: Path, mentions: bool, rounds: int, towns: int, epochs: int, made_up: int, home: Home
) -> None:
    """Fit the ranker's weights on your own cities, or the geoparser's on labelled collections.

    Each of FOLDERS holds posts.parquet, and may hold places.parquet. A city may have a file `timezone`, and only its
    geotagged posts are used. A collection has its labels in truth.parquet. The weights hold no word, place or id.
    """
    check_output(home, out, (".npz",))
    with replacing(out) as draft:
        if mentions:
            from pgent_lib.geoparsing.training.examples import read_collection
            from pgent_lib.geoparsing.training.fitting import fit_geoparser

            fit_geoparser([read_collection(folder) for folder in folders], made_up, warn).save(draft)
        else:
            from pgent_lib.matching.training import fit_weights
            from pgent_lib.matching.training_data import read_city

            fit_weights([read_city(folder) for folder in folders], rounds, towns, epochs, warn).save(draft)
    setting = f"{'mentions' if mentions else 'matching'}.weights_file"
    say([f"Wrote {out}. To use it: pgent run --set {setting}={out.resolve()}"])
