"""A synthetic keyword collection for the demo and the tests: a cyclone that runs down the coast of Queensland.

The cyclone and every author and post are made up. Only the towns are real.
"""

import datetime as dt

import numpy as np
import polars as pl

START = dt.datetime(2019, 2, 3, 16, tzinfo=dt.UTC)  # 02:00 on a Monday there
DAYS = 7
POSTS_PER_AUTHOR = 2.5
REPOST_SHARE, GEOTAG_SHARE = 0.1, 0.002

# Each place, the day on which the cyclone passes it, and how much is said of it. No gazetteer has the creek.
_TRACK = {
    "Townsville": (1.0, 2),
    "Bowen": (1.8, 2),
    "Airlie Beach": (2.2, 3),
    "Proserpine": (2.3, 2),
    "Mackay": (2.8, 10),
    "Wattlebird Creek": (2.9, 1),
    "Sarina": (3.0, 2),
    "Yeppoon": (3.8, 1),
    "Rockhampton": (4.2, 5),
    "Gladstone": (4.6, 2),
    "Bundaberg": (5.2, 4),
    "Hervey Bay": (5.6, 1),
}
_TEXTS = (
    *("The power is out in {} since last night", "Roads into {} are flooded, please stay home"),
    *("An evacuation centre has opened in {}", "Thinking of my family in {} tonight", "Roofs torn off across {}"),
    *("The river is still rising at {}", "Volunteers are needed for the clean-up in {}"),
    *("Stay safe, everyone in Queensland", "Queensland braces for the cyclone", "Terrible news from Australia"),
    *("This wind is unbelievable", "Charging every battery in the house", "How can we donate?"),
)
_PROFILES = ("Brisbane, Australia", "Mackay, Queensland", "Sydney", "Rockhampton", "London", "at the beach", None)


def make_storm(authors: int = 3000, seed: int = 0) -> pl.DataFrame:
    """Posts as a keyword search returns them: many name a place, and the few geotags are scattered far away."""
    rng, size = np.random.default_rng(seed), int(authors * POSTS_PER_AUTHOR)
    passes, weights = np.array(list(_TRACK.values())).T
    author, place = rng.integers(authors, size=size), rng.choice(len(_TRACK), size, p=weights / weights.sum())
    day = (passes[place] + rng.gamma(2, 0.45, size) - 0.7) % DAYS
    posts = pl.DataFrame(
        {
            "author": author,
            "seconds": (86_400 * day).astype(int),
            "place": pl.Series(list(_TRACK))[place],
            "text": pl.Series(_TEXTS)[rng.integers(len(_TEXTS), size=size)],
            "profile_location": pl.Series(_PROFILES)[author % len(_PROFILES)],
            "draw": rng.random(size),
            "lat": rng.uniform(-40, 55, size).round(4),
            "lon": rng.uniform(-120, 40, size).round(4),
        }
    )
    text = pl.col("text").str.split("{}").list.join(pl.col("place")) + " #cyclone"
    return posts.sort("seconds", "author").select(
        post_id=(pl.int_range(pl.len()) + 1_000_000).cast(pl.String),
        user_id=pl.format("synthetic_{}", "author"),
        created_at=START + pl.duration(seconds="seconds"),
        text=pl.when(pl.col("draw") > 1 - REPOST_SHARE).then("RT @synthetic_0: " + text).otherwise(text),
        profile_location="profile_location",
        **{axis: pl.when(pl.col("draw") < GEOTAG_SHARE).then(axis) for axis in ("lat", "lon")},
    )
