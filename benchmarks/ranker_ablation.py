"""The ranker's accuracy on test cities: whole, in another script, and with one source of evidence taken away.

    python benchmarks/ranker_ablation.py CITY_DIR... [--unseen]

Each folder also holds `truth.parquet` (post_id, lat, lon, stranger): hidden geotags, which serve only to score.
`--unseen` adds each city's figures with weights fitted on the other cities alone, which takes a few minutes.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pgent_lib.core.posts import geotagged, untagged
from pgent_lib.core.slots import week_of
from pgent_lib.evaluation.metrics import mark, score
from pgent_lib.events.detection import Events, detect_events
from pgent_lib.matching.geocoding import geocode
from pgent_lib.matching.models import fit_models
from pgent_lib.matching.ranker.layout import Layout
from pgent_lib.matching.training.cities import read_city
from pgent_lib.matching.training.examples import city_examples, join, town_examples, without_spaces
from pgent_lib.matching.training.fitting import fit_weights
from pgent_lib.settings import Settings

METRICS = ["hit_500m", "recall_at_73", "recall_at_92", "calibration_error"]


def prepare(posts: pl.DataFrame, settings: Settings, **matching: object) -> dict:
    """The arguments of `geocode` for a whole city."""
    settings = settings.model_copy(update={"matching": settings.matching.model_copy(update=matching)})
    geotags, slots = geotagged(posts), posts["slot"].unique().sort().to_list()
    return {
        "posts": untagged(posts),
        "geotags": geotags,
        "events": detect_events(geotags, slots, settings),
        "models": fit_models(geotags, sorted(set(map(week_of, slots))), settings),
        "slots": slots,
        "settings": settings,
    }


def variants(posts: pl.DataFrame, settings: Settings, weights: str | None) -> Iterator[tuple[str, dict]]:
    """Evidence is taken away from `geocode` alone: the weights and weekly models stay as they are."""
    whole = prepare(posts, settings)
    yield "whole", whole
    yield "no events or seeds", whole | {"events": Events(*(frame.clear() for frame in whole["events"]))}
    yield "no archive words", whole | {"geotags": whole["geotags"].with_columns(text=pl.lit(""))}
    yield "no author history", whole | {"posts": whole["posts"].with_columns(user_id="new " + pl.col("user_id"))}
    yield "no rehearsal", prepare(posts, settings, rehearsal_posts=0)
    yield "Han, no spaces", prepare(posts.with_columns(text=without_spaces(posts["text"])), settings)
    if weights:
        yield "unseen city", prepare(posts, settings, weights_file=weights)
        yield "unseen city, no rehearsal", prepare(posts, settings, weights_file=weights, rehearsal_posts=0)


def measure(folder: Path, weights: str | None) -> Iterator[dict]:
    posts, _, settings = read_city(folder)
    truth = pl.read_parquet(folder / "truth.parquet").rename({"lat": "true_lat", "lon": "true_lon"})
    questions = truth.join(posts.select("post_id", "user_id"), on="post_id")
    for name, arguments in variants(posts, settings, weights):
        scores = {row[1:3]: row[3] for row in score(name, mark(questions, geocode(**arguments))).rows()}
        figures = {metric: scores["all", metric] for metric in METRICS}
        yield {"variant": name, "city": folder.name, **figures, "hit_strangers": scores["strangers", "hit_500m"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cities", nargs="+", type=Path)
    parser.add_argument("--unseen", action="store_true")
    options, rows = parser.parse_args(), []
    layout, examples = Layout(), {}
    if options.unseen:
        examples = {city: join(city_examples(read_city(city), layout, rounds=24)) for city in options.cities}
        examples[None] = join(town_examples(layout, towns=500))
    with tempfile.TemporaryDirectory() as scratch:
        for city in options.cities:
            weights = f"{scratch}/weights.npz" if options.unseen else None
            if weights:
                others = join(part for other, part in examples.items() if other != city)
                fit_weights(others, layout, epochs=16).save(Path(weights))
            rows += measure(city, weights)
    table = pl.DataFrame(rows)
    means = table.group_by("variant", maintain_order=True).agg(pl.lit("mean").alias("city"), pl.exclude("city").mean())
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_width_chars=200, float_precision=3):
        print(pl.concat([table, means]))


if __name__ == "__main__":
    main()
