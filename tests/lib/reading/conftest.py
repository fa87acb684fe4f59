import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.post_reader import PostBatch, PostReader
from pgent_lib.settings import ReadingSettings, Settings
from pgent_lib.staging.staged_posts import load_posts

PLAIN = ["post_id", "user_id", "user_name", "created_at", "text", "lat", "lon", "is_repost"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="export"):
        """A path stays as it is. Text or bytes become a file's content."""
        if not isinstance(content, str | bytes):
            return content
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    """One file's records as they are parsed, in one batch."""

    def read(content, columns=PLAIN, **settings):
        reader = PostReader(ReadingSettings(**settings))
        batches = list(reader.read([save(content)]))
        for refusal in reader.refusals(optional=set()).values():
            raise PgentError(refusal)
        posts, rejected, notices = map(pl.concat, zip(*batches, strict=True))
        return PostBatch(posts.select(columns), rejected.drop("part"), notices.select("kind", "user_id", "post_id"))

    return read


@pytest.fixture
def load(save):
    """Files all the way, as `pgent ingest` takes them. The city's settings are in `city`."""

    def load(*contents, city=None, **settings):
        files = [save(content, f"export{number}") for number, content in enumerate(contents)]
        return load_posts(files, Settings.model_validate({"reading": settings, "city": city or {}}))

    return load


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
