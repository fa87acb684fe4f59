import polars as pl
import pytest

from pgent_lib.reading.posts import Batch, read_posts
from pgent_lib.reading.settings import ReadingSettings

PLAIN = ["post_id", "user_id", "user_name", "created_at", "text", "lat", "lon", "is_repost"]


@pytest.fixture
def read(tmp_path):
    """Read a path, or text or bytes as a file's content, into one batch."""

    def read(content, columns=PLAIN, **settings):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "export"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        batch = Batch(*map(pl.concat, zip(*read_posts(path, ReadingSettings(**settings)), strict=True)))
        return batch._replace(posts=batch.posts.select(columns))

    return read


@pytest.fixture
def tweet():
    """A v1.1 tweet."""

    def tweet(number=0, **fields):
        post_id = 1249702384659554301 + number
        return {
            "id": post_id,
            "id_str": str(post_id),
            "created_at": "Mon Apr 13 14:14:01 +0000 2020",
            "text": "fish &amp; chips",
            "user": {"id": 7, "id_str": "7", "screen_name": "author7"},
            "coordinates": {"type": "Point", "coordinates": [144.96, -37.81]},
            "geo": {"type": "Point", "coordinates": [-37.81, 144.96]},
        } | fields

    return tweet
