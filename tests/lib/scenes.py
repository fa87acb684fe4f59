import datetime as dt

import numpy as np
import polars as pl

from pgent_lib import synthetic
from pgent_lib.core.posts import geotagged, prepare_posts


class Scene:
    """Geotags written to order, in the synthetic city's first weeks."""

    def __init__(self, seed=0):
        self.rng, self.rows = np.random.default_rng(seed), []

    def add(self, author, hour, text, lat, lon):
        instant = synthetic.START.astimezone(dt.UTC) + dt.timedelta(seconds=int(hour * 3600))
        self.rows.append((f"p{len(self.rows)}", str(author), instant, text, float(lat), float(lon)))

    def chatter(self, script="latin"):
        """Common words, at Zipf's frequencies."""
        words = (300 ** self.rng.random(8)).astype(int)
        if script == "han":
            return "".join(chr(0x4E00 + 2 * word) + chr(0x4E01 + 2 * word) for word in words)
        return " ".join(f"w{word}" for word in words)

    def anywhere(self):
        return self.rng.normal([-37.8, 145.0], 0.03)

    def hour(self, days=10):
        return 24 * self.rng.integers(days) + self.rng.uniform(7, 23)

    def daily_life(self, posts=1000, days=10, script="latin"):
        for _ in range(posts):
            self.add(self.rng.integers(300), self.hour(days), self.chatter(script), *self.anywhere())
        return self

    def pile(self, point, posts, wording, days=10, script="latin", authors=300):
        """`wording` has {} for the chatter."""
        for _ in range(posts):
            self.add(self.rng.integers(authors), self.hour(days), wording.format(self.chatter(script)), *point)
        return self

    def geotags(self):
        frame = pl.DataFrame(self.rows, ["post_id", "user_id", "created_at", "text", "lat", "lon"], orient="row")
        return geotagged(prepare_posts(frame, synthetic.ZONE))
