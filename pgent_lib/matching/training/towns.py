"""Generated towns, which teach the network what a clean or very young archive looks like.

They have no gazetteer: made-up names are always right, and would teach it to trust real ones too far.
"""

import datetime as dt

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.matching.training.cities import City
from pgent_lib.places.settings import CitySettings
from pgent_lib.settings import Settings


def make_town(seed: int) -> City:
    """A small archive of a random kind, all geotagged: from a few clean venues to scattered homes and chatter."""
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    size, venue_count, days = int(between(30, 2500)), int(between(1.5, 60)), int(between(1, 30))
    author_count, extent = int(size * between(0.05, 5)) + 3, between(1500, 12_000)
    appeal = rng.lognormal(0, rng.uniform(0, 1.2), venue_count)
    author = rng.integers(author_count, size=size)
    haunts, venue = (rng.choice(venue_count, n, p=appeal / appeal.sum()) for n in (author_count, size))
    venue = np.where(rng.random(size) < rng.choice([0, rng.random(), rng.random(), 1]), haunts[author], venue)
    out = rng.random(size) < min(rng.uniform(0.2, 1.4), 1)
    venues, homes = (rng.normal(0, extent, (n, 2)) for n in (venue_count, author_count))
    x, y = (np.where(out[:, None], venues[venue], homes[author]) + rng.normal(0, between(1, 150), (size, 2))).T
    hours = rng.uniform(0, 24 * days, size)
    gathering = rng.uniform(0, 24 * days, (venue_count, days))[venue, rng.integers(days, size=size)]
    hours = np.where(out & (rng.random(size) < rng.choice([0, 0.5, 1])), gathering + hours % between(0.1, 2), hours)

    named = rng.random(size) < np.where(out, rng.choice([1, rng.uniform(0.3, 1)]), rng.choice([0, 0, 0.02]))
    form = rng.choice(["{0}", "{0}", "#{0}", "{0} x{0}", "at {1}", "@ {1} X{0}"])
    topics, vocabulary, filler = rng.choice([1, 1, 3]), between(3, 3000), rng.choice([0, 0, 3, 12])
    common = " ".join(f"c{i}" for i in range(rng.choice([0, 0, 4])))
    phrases, stock = [rng.integers(40, size=rng.integers(1, 4)) for _ in range(int(between(3, 300)))], rng.integers(3)
    link = rng.choice([0, 0, 0.5, 1])
    texts = []
    for post in range(size):
        words = [common, *(f"w{int(vocabulary**draw)}" for draw in rng.random(rng.integers(filler + 1)))]
        words += [" ".join(f"p{word}" for word in phrases[n]) for n in rng.integers(len(phrases), size=stock)]
        name = f"v{venue[post]}t{rng.integers(topics)}"
        if named[post]:
            words.insert(rng.integers(len(words) + 1), form.format(name, name.title()))
        texts.append(" ".join([*words, "https://example.org" if rng.random() < link else ""]))
    lat, lon = Plane(0, 0).to_degrees(x, y)
    start = dt.datetime(2020, 1, 1 + seed % 7, tzinfo=dt.UTC)
    posts = pl.DataFrame({"post_id": range(size), "user_id": author, "text": texts, "lat": lat, "lon": lon})
    posts = posts.with_columns(created_at=start + pl.duration(seconds=pl.lit(hours * 3600).cast(pl.Int64)))
    settings = Settings(city=CitySettings(timezone="UTC", bbox=(-0.5, -0.5, 0.5, 0.5)))
    return City(geotagged(prepare_posts(posts, "UTC")), None, settings)
