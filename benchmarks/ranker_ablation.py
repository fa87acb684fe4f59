"""The ranker's accuracy on test cities: whole, in another script, and with one source of evidence taken away.

    python benchmarks/ranker_ablation.py FOLDER... [--unseen [DENSE_FOLDER...]]

A folder is a city as `pgent train` reads it, dense, thin or bare, with `truth.parquet` (post_id, lat, lon, tag): hidden
geotags, which serve only to score. Means are taken over the folders that share a parent. With `--unseen`, nothing is
taken away, and each city gets weights that are fitted on those of the dense folders that have another name. If
no dense folders are given, the folders themselves serve.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.core.posts import geotagged, untagged
from pgent_lib.core.slots import week_of
from pgent_lib.events.slot_events import SlotEvents, find_slot_events
from pgent_lib.filters.not_place_detection import filter_geotags
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.matching.ranker.candidates import Layout
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.weights import Weights, load_weights
from pgent_lib.matching.training import fit_weights
from pgent_lib.matching.training_data import read_city, read_folder, without_spaces
from pgent_lib.settings import Settings


def prepare(posts: pl.DataFrame, places: pl.DataFrame | None, settings: Settings, scored: pl.DataFrame) -> dict:
    """The arguments of `geocode` for the slots of the scored posts."""
    geotags, slots = filter_geotags(geotagged(posts), places, settings), scored["slot"].unique().sort().to_list()
    return {
        "posts": untagged(posts),
        "geotags": geotags,
        "events": find_slot_events(geotags, slots, settings),
        "models": fit_models(geotags, sorted(set(map(week_of, slots))), settings, places),
        "slots": slots,
        "settings": settings,
        "places": places,
    }


def configured(settings: Settings, **matching: object) -> Settings:
    return settings.model_copy(update={"matching": settings.matching.model_copy(update=matching)})


def uncalibrated(whole: dict, **matching: object) -> dict:
    settings = configured(whole["settings"], rehearsal_posts=0, **matching)
    models = fit_models(whole["geotags"].clear(), whole["models"]["week"].to_list(), settings)
    return whole | {"settings": settings, "models": models}


def weights_without(name: str, path: Path) -> str:
    (old, arrays, scorer), new = (
        load_weights(None),
        Layout([kind for kind in KINDS if name not in (kind.name, kind.pool)]),
    )
    arrays["first"] = arrays["first"][:, [old.features.index(feature) for feature in new.features]]
    arrays["first_shared"] = arrays["first_shared"][:, [old.context.index(feature) for feature in new.context]]
    Weights(new, arrays, scorer).save(path)
    return str(path)


def variants(folder: Path, truth: pl.DataFrame, scratch: Path, unseen: Path | None) -> Iterator[tuple[str, dict]]:
    """Evidence is taken away without calibration, and without fitting the weights again."""
    posts, places, settings = read_folder(folder)
    scored = posts.join(truth, on="post_id", how="semi")
    whole = prepare(posts, places, configured(settings, weights_file=unseen and str(unseen)), scored)
    yield "whole", whole
    yield "no rehearsal", (plain := uncalibrated(whole))
    if unseen:
        return
    yield "no gazetteer", plain | {"places": None}
    for kind in ("names", "density", "haunts"):
        yield f"no {kind}", uncalibrated(whole, weights_file=weights_without(kind, scratch / "less.npz"))
    if len(geotags := whole["geotags"]):
        yield "no events or seeds", plain | {"events": SlotEvents(*(frame.clear() for frame in whole["events"]))}
        yield "no words of geotags", plain | {"geotags": geotags.with_columns(text=pl.lit(""))}
        yield "no author's geotags", plain | {"posts": whole["posts"].with_columns(user_id="new " + pl.col("user_id"))}
    in_han = {name: plain[name].with_columns(text=without_spaces(plain[name]["text"])) for name in ("posts", "geotags")}
    yield "Han, no spaces", plain | in_han | {"places": places.with_columns(name=without_spaces(places["name"]))}


def figures(truth: pl.DataFrame, geocodes: pl.DataFrame) -> dict[str, float]:
    rows = geocodes.join(truth, on="post_id", suffix="_true").sort("confidence", descending=True)
    hits = rows.select(distance_m(*map(pl.col, ("lat", "lon", "lat_true", "lon_true"))) <= HIT_M).to_series().to_numpy()
    confidence, found = rows["confidence"].to_numpy(), np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), hits - confidence)
    recalls = {f"recall_at_{level}": found[precision >= level / 100].max(initial=0) / len(truth) for level in (73, 92)}
    return {"hit": hits.sum() / len(truth), **recalls, "calibration_error": abs(gaps).sum() / max(len(hits), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--unseen", nargs="*", type=Path)
    for option, default in (("--rounds", 12), ("--towns", 180), ("--epochs", 10)):
        parser.add_argument(option, type=int, default=default, help="As for `pgent train`.")
    options, rows = parser.parse_args(), []
    dense = [] if options.unseen is None else options.unseen or options.folders
    cities = {folder.name: read_city(folder) for folder in dense}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            unseen = Path(scratch, f"{folder.name}.npz") if cities else None
            if unseen and not unseen.exists():
                others = [city for name, city in cities.items() if name != folder.name]
                fit_weights(others, options.rounds, options.towns, options.epochs, lambda _: None).save(unseen)
            truth = pl.read_parquet(folder / "truth.parquet").filter(tag="exact")
            for name, arguments in variants(folder, truth, Path(scratch), unseen):
                labels = {"archive": folder.parent.name, "variant": name, "city": folder.name}
                rows.append(labels | figures(truth, geocode(**arguments)))
                print(rows[-1], file=sys.stderr)
    table = pl.DataFrame(rows)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_width_chars=200, float_precision=3):
        print(table, table.drop("city").group_by("archive", "variant", maintain_order=True).mean(), sep="\n")


if __name__ == "__main__":
    main()
