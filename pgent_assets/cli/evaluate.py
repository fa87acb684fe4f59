"""`pgent evaluate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from pgent_assets.cli.common import home_option, say, set_option, working_in
from pgent_assets.home.paths import Home

if TYPE_CHECKING:
    import polars as pl


@click.command()
@click.option("--sweeps", is_flag=True, help="Also run the slow sweeps over keywords and clustering.")
@set_option
@home_option
def evaluate(sweeps: bool, assignments: tuple[str, ...], home: Home) -> None:
    """Hide geotags, then score the matchers, baselines and mechanisms. It spends no budget."""
    from pgent_assets.orchestration.launch import materialize

    home.require_data()
    with working_in(home, assignments) as store:
        materialize(store, {"evaluation": {"sweeps": sweeps}})
        scores, experiments = (store.frame(f"FROM {table}") for table in ("evaluation", "evaluation_experiments"))
    say(
        _score_tables(scores),
        _experiment_tables(experiments),
        [
            "",
            "These posts once had geotags; posts that never had one are probably harder.",
            "Every figure is in the warehouse's evaluation tables, and `pgent report` charts them.",
        ],
    )


def _score_tables(scores: "pl.DataFrame") -> Iterator[str]:
    for (group,), rows in scores.group_by("author_group", maintain_order=True):
        intervals = {
            method: f"{low:.3f}-{high:.3f}"
            for method, low, high in rows.filter(metric="hit_500m").select("method", "low", "high").drop_nulls().rows()
        }
        table = rows.pivot("metric", index="method", values="value")
        table.insert_column(2, table["method"].replace_strict(intervals, default=None).alias("95%"))
        yield from ("", f"Authors: {group} ({rows['posts'].max():,} hidden posts)", *_aligned(table))  # type: ignore[str-bytes-safe]


def _experiment_tables(experiments: "pl.DataFrame") -> Iterator[str]:
    for (experiment,), rows in experiments.group_by("experiment", maintain_order=True):
        table = rows.pivot("metric", index=["method", "setting"], values="value")
        yield from ("", f"Varying {experiment}", *_aligned(table))


def _aligned(table: "pl.DataFrame") -> list[str]:
    def cell(name: str, value: object) -> str:
        if not isinstance(value, float):
            return "-" if value is None else str(value)
        return (
            f"{value:g}"
            if name == "setting"
            else f"{value:,.0f}"
            if abs(value) >= 100 or name.endswith("_m")
            else f"{value:.3f}"
        )

    columns = [[column.name, *(cell(column.name, value) for value in column)] for column in table]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in zip(*columns, strict=True)
    ]
