"""Measure the geoparser: its accuracy on labelled collections, and its speed beside spaCy and a lookup.

    python benchmarks/mentions.py accuracy DATA [--unseen MODEL_LABELLED...]
    python benchmarks/mentions.py speed DATA SPACY_MODEL

DATA holds `collections/`, and the scorer and the peer in `tools/`. With `--unseen`, each event is scored with weights
that were fitted without it, on the other events and on those folders from `label_names.py`.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

import polars as pl
from processes import PGENT, timed

from pgent_lib import Settings, find_mentions
from pgent_lib.geoparsing.training.examples import lesson, made_up_collections, read_collection, versions
from pgent_lib.geoparsing.training.fitting import learn

SCORING_ONLY = "geocorpora"  # it states no licence, so nothing is fitted on it
POSTS, PEER_POSTS, MADE_UP = 200_000, 50_000, 400


def accuracy(data: Path, model_labelled: list[Path] | None, scratch: Path) -> None:
    score = runpy.run_path(str(data / "tools" / "score_mentions.py"))["score_mentions"]
    folders, collections, lessons, rows = sorted((data / "collections").iterdir()), {}, {}, []
    if model_labelled is not None:
        fitted = [folder for folder in folders if folder.name != SCORING_ONLY] + model_labelled
        collections = {folder: read_collection(folder) for folder in fitted}
        lessons = {folder: [*map(lesson, versions(collection))] for folder, collection in collections.items()}
        lessons[scratch] = [*map(lesson, made_up_collections(MADE_UP))]
    for folder in folders:
        weights = scratch / "weights.npz" if folder in lessons else None
        if weights:
            others = [each for other, own in lessons.items() if other != folder for each in own]
            learn(others, [each for other, each in collections.items() if other != folder]).save(weights)
        settings = Settings.model_validate({"mentions": {"weights_file": weights and str(weights)}})
        rows.append({"collection": folder.name} | score(folder, find_mentions(folder / "posts.parquet", settings)))
    with pl.Config(tbl_rows=-1, float_precision=3, fmt_str_lengths=40):
        print(pl.DataFrame(rows), pl.DataFrame(rows).mean(), sep="\n")


def speed(data: Path, model: str, scratch: Path) -> None:
    """Each text is made distinct, since the geoparser reads a repeated one once."""
    texts = pl.concat(pl.read_parquet(file)["text"] for file in sorted(data.glob("collections/*/posts.parquet")))
    posts = texts.sample(POSTS, with_replacement=True, seed=0).to_frame().with_row_index("post_id")
    posts = posts.with_columns(text=pl.format("{} {}", "text", "post_id"))
    file, out = scratch / "posts.parquet", scratch / "mentions.parquet"
    rates = {}
    for name, size, command in (
        ("pgent mentions", 1000, (PGENT, "mentions", file, "--out", out)),
        ("pgent mentions", POSTS, (PGENT, "mentions", file, "--out", out)),
        ("spaCy and a lookup", PEER_POSTS, (sys.executable, data / "tools" / "ner_yardstick.py", file, out, model)),
    ):
        posts.head(size).write_parquet(file)
        cost = min(timed(*command) for _ in range(3 if command[0] == PGENT else 1))
        rates[name] = size / cost.wall_s
        print(f"{name:<20}{size:>8,} posts {cost} {rates[name]:8,.0f} posts a second")
    print(f"{rates['pgent mentions'] / rates['spaCy and a lookup']:.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="en_core_web_sm")
    parser.add_argument("--unseen", type=Path, nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.measure == "speed":
            speed(options.data, options.model, Path(scratch))
        else:
            accuracy(options.data, options.unseen, Path(scratch))


if __name__ == "__main__":
    main()
