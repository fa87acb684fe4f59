"""Fit the ranker's built-in weights on geotagged posts.

    python benchmarks/fit_ranker.py CITY_DIR... [--out WEIGHTS.npz]

A city's folder holds `posts.parquet` (post_id, user_id, created_at, text, lat, lon) and `timezone`. Only its geotagged
posts are read. In each round some of them are hidden and go through the real stages. The rounds also thin the archive
and respell the text without spaces, and small generated towns join them, so that the weights suit archives and scripts
unlike the given ones.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from ranker_cities import make_town, read_city, without_spaces

from pgent_lib.core.posts import geotagged, inside
from pgent_lib.matching.hiding import hide_geotags, lots
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.rehearsal import POSTS_PER_AUTHOR, make_trials
from pgent_lib.matching.settings import BUILT_IN
from pgent_lib.settings import Settings

UNITS = 32, 16
ROUNDS, POSTS_PER_ROUND = 24, 4000
TOWNS, POSTS_PER_TOWN = 500, 100
EPOCHS = 16
BATCH = 256


class Examples(NamedTuple):
    """The post is the first axis."""

    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


def make_examples(posts: pl.DataFrame, settings: Settings, turn: int, size: int = POSTS_PER_ROUND) -> Examples:
    """One round on one city."""
    salt, geotags = f"fit {turn}", geotagged(posts).filter(inside(settings.city.area))
    if turn % 6 == 3:
        geotags = geotags.with_columns(text=without_spaces(geotags["text"]))
    if turn % 6 == 4:  # few geotags, and most authors never give one
        kept, hidden = hide_geotags(geotags, salt, authors=0.6, author_days=0.6)
    elif turn % 6 == 5:  # authors who geotag some posts of a day and not others
        by_post = hide_geotags(geotags.with_columns(user_id="post_id", owner="user_id"), salt, author_days=0)
        kept, hidden = (part.with_columns(user_id="owner") for part in by_post)
    else:
        kept, hidden = hide_geotags(geotags, salt)
    hidden = hidden.with_columns(**{lot: lots(hidden["post_id"], salt + lot) for lot in ("order", "draw")})
    eligible = pl.col("order").rank().over("user_id") <= POSTS_PER_AUTHOR
    hidden = hidden.with_columns(wanted=eligible & (pl.col("draw") * eligible.sum() < size))
    return Examples(*(np.moveaxis(array, -1, 0) for array in make_trials(hidden, kept, settings)[1:]))


def city_examples(folder: Path) -> Examples:
    city = read_city(folder)
    return join([make_examples(*city, turn) for turn in range(ROUNDS)])


def town_examples() -> Examples:
    return join([make_examples(*make_town(seed), seed, POSTS_PER_TOWN) for seed in range(TOWNS)])


def gradients(weights: network.Weights, batch: Examples) -> network.Weights:
    """Of the mean log loss of all candidates."""
    features, context = np.ascontiguousarray(batch.features.transpose(1, 2, 0)), batch.context.T
    first, second = network.hidden_layers(weights, features, context, np.matmul)
    error = (network.probabilities(weights["output"], second) - batch.hits.T) * batch.real.T / len(batch.hits)
    found = {"output": np.append(np.tensordot(second, error), error.sum())}

    def layer(name: str, blame: np.ndarray, own: np.ndarray, shared: np.ndarray) -> np.ndarray:
        blame_of_post = blame.sum(axis=1)
        found[name] = blame.reshape(len(blame), -1) @ own.reshape(len(own), -1).T
        found[f"{name}_shared"], found[f"{name}_bias"] = blame_of_post @ shared.T, blame_of_post.sum(axis=1)
        return blame_of_post

    pooled, blame = first.max(axis=1), weights["output"][:-1, None, None] * error * (second > 0)
    pooled_blame = weights["second_shared"].T @ layer("second", blame, first, pooled)
    blame = np.tensordot(weights["second"].T, blame, 1)
    blame += pooled_blame[:, None] * ((first == pooled[:, None]) & batch.real.T)
    layer("first", blame * (first > 0), features, context)
    return found


def train(examples: Examples, epochs: int = EPOCHS, decay: float = 0.2, seed: int = 0) -> network.Weights:
    """AdamW on standardised inputs. The standardisation is then folded into the first layer."""
    rng = np.random.default_rng(seed)
    sample = examples.features[:: len(examples.hits) // 10_000 + 1]
    scale, mean, spread = sample.std(axis=(0, 2)) + 0.03, examples.context.mean(0), examples.context.std(0) + 0.03
    weights = {
        name: rng.normal(0, (len(shape) - 1) * 0.7 / np.sqrt(shape[-1]) + 0.01, shape).astype(np.float32)
        for name, shape in network.shapes(*UNITS).items()
    }
    weights["output"][-1] = -2
    momentum, power = ({name: np.zeros_like(array) for name, array in weights.items()} for _ in range(2))
    batches = len(examples.hits) // BATCH
    order = np.concatenate([rng.permutation(len(examples.hits))[: batches * BATCH] for _ in range(epochs)])
    for step, rows in enumerate(order.reshape(-1, BATCH), 1):
        features, context, hits, real = (array[rows] for array in examples)
        batch = Examples(features / scale[:, None], (context - mean) / spread, hits, real)
        rate = 0.008 * min(step / 100, 1 - step / (batches * epochs))
        for name, gradient in gradients(weights, batch).items():
            momentum[name] += 0.1 * (gradient - momentum[name])
            power[name] += max(0.01, 1 / step) * (gradient**2 - power[name])
            shrinkage = decay * weights[name] * (gradient.ndim - 1)
            weights[name] -= rate * (momentum[name] / (np.sqrt(power[name]) + 1e-8) + shrinkage)
            weights[name][abs(weights[name]) < 1e-12] = 0  # denormal numbers are slow
    weights["first"] /= scale
    weights["first_shared"] /= spread
    weights["first_bias"] -= weights["first_shared"] @ mean
    return weights


def join(rounds: list[Examples]) -> Examples:
    return Examples(*(np.ascontiguousarray(np.concatenate(parts)) for parts in zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cities", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=BUILT_IN)
    options = parser.parse_args()
    examples = join([*map(city_examples, options.cities), town_examples()])
    np.savez(options.out, allow_pickle=False, **train(examples))
    print(f"Fitted {options.out} on {len(examples.hits):,} hidden geotags.")


if __name__ == "__main__":
    main()
