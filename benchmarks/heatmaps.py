"""Accuracy and speed of the heatmap methods on scenes with a known field.

    python benchmarks/heatmaps.py PATH/heatmap_scenes.py [SEED...]

The scenes' module gives `make(seed)`, `scenes(seed)` and `score(cells, seed)`. Noise is drawn afresh on every run.
"""

import importlib.util
import sys
import time
from collections import defaultdict
from types import ModuleType

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_at, slot_number
from pgent_lib.heatmap.collector import assign_periods, from_readings, list_periods, release_maps
from pgent_lib.heatmap.recipient import VERDICTS, draw_maps, to_frame
from pgent_lib.heatmap.series import Series

RULES = ("ratio", "one", "two", "weighted")  # of voting
EPSILONS = (0.1, 0.3, 1)
ABOVE = VERDICTS.index("above")
# Each release, and the rules that read it. None smooths; "ratio" on a grid takes each cell by itself.
RELEASES: dict[str, tuple[dict, tuple[str | None, ...]]] = {
    "two sums": ({}, (None, "ratio")),
    **{f"tree, depth {depth}": ({"method": "tree", "tree": {"depth": depth}}, RULES) for depth in (4, 5, 6)},
}


def load(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("scenes", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def uniform_grid(readings: pl.DataFrame, scenes: ModuleType, epsilon: float, factor: float) -> pl.DataFrame:
    """The peer: half the budget each for a count and a sum, on factor x (people x epsilon)^(1/4) cells a side."""
    rng, flagged = np.random.default_rng(), []
    axis = (np.arange(scenes.GRID) + 0.5) / scenes.GRID
    for (slot,), part in readings.partition_by("slot", as_dict=True).items():
        side = round(factor * (len(part) * epsilon) ** 0.25)
        points = (part.select("lon", "lat").to_numpy() - [scenes.WEST, scenes.SOUTH]) / scenes.SIDE
        people, total = (
            np.histogramdd(points, side, [(0, 1)] * 2, weights=weights)[0] + rng.laplace(0, 2 / epsilon, (side, side))
            for weights in (None, part["value"].to_numpy() / 100)
        )
        cell = (axis * side).astype(int)
        x, y = np.nonzero(((people >= 1) & (100 * total >= scenes.THRESHOLD * people))[cell][:, cell])
        centres = {"lon": scenes.WEST + scenes.SIDE * axis[x], "lat": scenes.SOUTH + scenes.SIDE * axis[y]}
        flagged.append(pl.DataFrame(centres).with_columns(slot=slot, verdict=pl.lit("above")))
    return pl.concat(flagged)


def main(path: str, seeds: list[int]) -> None:
    scenes, rows = load(path), defaultdict(list)
    box = (scenes.WEST, scenes.SOUTH, scenes.WEST + scenes.SIDE, scenes.SOUTH + scenes.SIDE)
    for seed in seeds:
        readings = scenes.make(seed).rename({"contributor": "user_id"})
        readings = readings.with_columns(slot=slot_at(readings["time"], "UTC")).with_columns(slot_number())
        truth = np.stack([scene[-1].T for scene in scenes.scenes(seed)])
        stated = Series(bbox=box, range=(0, 100), epsilon=1)
        periods = list_periods(stated, readings["slot_number"], sys.maxsize)
        started = time.process_time()
        contributions = from_readings(assign_periods(readings, periods), stated)
        choosing = time.process_time() - started
        for epsilon in EPSILONS:
            for name, (options, rules) in RELEASES.items():
                series = Series.model_validate(stated.model_dump() | options | {"epsilon": epsilon})
                started = time.process_time()
                release = release_maps(contributions, periods, series, "UTC")
                releasing = choosing + time.process_time() - started
                for rule in rules:
                    started = time.process_time()
                    drawings = list(draw_maps(*release, threshold=scenes.THRESHOLD, grid=scenes.GRID, rule=rule))
                    cells = pl.concat(map(to_frame, drawings))
                    figures = {"release_cpu_s": releasing, "draw_cpu_s": time.process_time() - started}
                    figures |= scenes.score(cells, seed) | {"epsilon": epsilon}
                    sure = np.stack([(drawing.verdict == ABOVE) & ~drawing.unsure for drawing in drawings])
                    figures["sure_alarms_right"] = truth[sure].mean() if rule is None else None
                    rows[f"{name}, {rule or 'smoothed'}"].append(figures)
            for factor in (1.3, 1.6, 1.9):
                cells = uniform_grid(readings, scenes, epsilon, factor)
                rows[f"uniform grid, factor {factor}"].append({"epsilon": epsilon} | scenes.score(cells, seed))

    results = pl.concat(
        [pl.DataFrame(runs).with_columns(method=pl.lit(name)) for name, runs in rows.items()], how="diagonal_relaxed"
    )
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=4, tbl_formatting="MARKDOWN"):
        print(results.drop("epsilon").group_by("method", maintain_order=True).mean())
        print(results.pivot("epsilon", index="method", values="mean_f1", aggregate_function="mean"))


if __name__ == "__main__":
    main(sys.argv[1], [int(seed) for seed in sys.argv[2:]] or [0])
