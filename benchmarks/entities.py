"""Do a spaCy pipeline's entities help to find place names?

    python benchmarks/entities.py PIPELINE CITY...

A city is a folder as `pgent train` takes it. Each place that a geotagged post may name gets the ranker's features
and the kinds of entity that its name lies in. Boosted trees, fitted on the other cities, choose a place for each
post: by the features, by the features and the entities, and by the features among the names inside entities only.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import spacy
from sklearn.ensemble import HistGradientBoostingClassifier

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.matching.training_data import City, read_city

POSTS, POSTS_PER_AUTHOR = 6_000, 30
LABELS = {"GPE": "place", "LOC": "place", "FAC": "facility", "ORG": "organisation", "PERSON": "person", "PER": "person"}
KINDS = [*dict.fromkeys(LABELS.values()), "other"]
SEEDS = range(3)


def candidates_of(city: City, pipeline: spacy.Language) -> pl.DataFrame:
    posts = city.geotags.sample(fraction=1, shuffle=True, seed=0)
    posts = posts.filter(pl.int_range(pl.len()).over("user_id") < POSTS_PER_AUTHOR).head(POSTS)
    matcher, started = name_matcher_for(city.places, city.settings.city.area), time.process_time()
    documents = enumerate(pipeline.pipe(posts["text"]))
    rows = [(row, span.text, LABELS.get(span.label_, "other")) for row, document in documents for span in document.ents]
    print(f"{len(posts):,} posts, {len(posts) / (time.process_time() - started):,.0f} a CPU second", file=sys.stderr)
    entities = pl.DataFrame(rows, ["row", "text", "kind"], orient="row")
    inside = matcher.match(entities["text"])[0]
    named = entities[inside["row"]].with_columns(ngram=inside["ngram"])
    kinds = named.group_by("row", "ngram").agg((pl.col("kind") == kind).any().alias(kind) for kind in KINDS)

    found, features = matcher.match(posts["text"])
    x, y = Plane.around(city.settings.city.area).to_metres(*posts[found["row"]]["lat", "lon"])
    candidates = pl.DataFrame(features).with_columns(
        row=found["row"].astype(np.int64),
        ngram=found["ngram"],
        posts=len(posts),
        hit=np.hypot(found["x"] - x, found["y"] - y) <= HIT_M,
    )
    return candidates.join(kinds, on=["row", "ngram"], how="left", maintain_order="left").fill_null(False).drop("ngram")


def scores(candidates: pl.DataFrame) -> dict[str, float]:
    """Of each post's likeliest candidate."""
    best = candidates.sort("chance", descending=True).unique("row", keep="first", maintain_order=True)
    hits, posts = best["hit"].cum_sum().to_numpy(), candidates["posts"][0]
    precision = hits / np.arange(1, len(hits) + 1)
    recalls = {f"recall_at_{p}": hits.max(where=precision >= p / 100, initial=0) / posts for p in (73, 92)}
    return {"hit_500m": hits[-1] / posts, **recalls}


def main() -> None:
    pipeline = spacy.load(sys.argv[1], enable="ner")
    cities = {folder.name: candidates_of(read_city(folder), pipeline) for folder in map(Path, sys.argv[2:])}
    rows = []
    for name, tested in cities.items():
        others = pl.concat(candidates for other, candidates in cities.items() if other != name)
        features = tested.drop("row", "posts", "hit", *KINDS).columns
        for design, columns in (("features", features), ("features and entities", features + KINDS)):
            for seed in SEEDS:
                trees = HistGradientBoostingClassifier(random_state=seed).fit(others[columns].to_numpy(), others["hit"])
                scored = tested.with_columns(chance=trees.predict_proba(tested[columns].to_numpy())[:, 1])
                rows.append({"design": design, "city": name} | scores(scored))
                if design == "features":
                    gated = scored.filter(pl.any_horizontal(KINDS))
                    rows.append({"design": "inside entities only", "city": name} | scores(gated))
    table = pl.DataFrame(rows)
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN"):
        print(table.group_by("design", "city").mean().sort("design", "city"))
        print(table.drop("city").group_by("design").mean().sort("design"))


if __name__ == "__main__":
    main()
