"""Time the reading of Twitter v1.1 JSON beside a Python loop over json.loads that takes the same fields.

    python benchmarks/ingest.py [--size-mb 2048] [--folder DIR]

The posts are synthetic, with the size and shape of real ones. Each contestant runs in its own process,
start-up included. The folder needs twice the size free.
"""

import argparse
import datetime as dt
import html
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from processes import PGENT, timed

START = dt.datetime(2019, 6, 3, tzinfo=dt.UTC)
WORDS = "tram coffee rain match river market late café queue &amp; sunset library #footy 🙂 station dinner".split()  # noqa: SIM905


def make_tweet(rng: random.Random, *, may_repost: bool = True) -> dict:
    """With @ID@, @USER@ and @TIME@ to fill in."""
    text = " ".join(rng.choices(WORDS, k=rng.randint(5, 40)))
    point = [144.96 + rng.gauss(0, 0.05), -37.81 + rng.gauss(0, 0.05)] if rng.random() < 0.1 else None
    link = {"url": "https://example.org/a", "expanded_url": "https://example.org/a/b/c", "indices": [3, 26]}
    entities = {"hashtags": [{"text": "footy", "indices": [0, 6]}], "urls": [link], "user_mentions": [], "symbols": []}
    user = {"id": "#@USER@#", "id_str": "@USER@", "screen_name": "user@USER@", "description": text, "url": None}
    user |= {f"profile_image_url_{n}": f"https://example.org/images/{rng.getrandbits(120):x}.png" for n in range(5)}
    user |= {f"profile_colour_{n}": "C0DEED" for n in range(6)} | {f"count_of_{n}": 10**n for n in range(6)}
    user |= {f"profile_option_{n}": n % 2 == 0 for n in range(18)}
    box = {"type": "Polygon", "coordinates": [[[144.5, -38.4], [144.5, -37.5], [145.5, -37.5], [145.5, -38.4]]]}
    tweet = {"created_at": "@TIME@", "id": "#@ID@#", "id_str": "@ID@", "text": text[:140], "user": user}
    tweet |= {f"in_reply_to_field_{n}": None for n in range(6)} | {f"engagement_count_{n}": n for n in range(8)}
    tweet |= {
        "source": '<a href="https://example.org/app" rel="nofollow">An app</a>',
        "geo": point and {"type": "Point", "coordinates": point[::-1]},
        "coordinates": point and {"type": "Point", "coordinates": point},
        "place": {"id": "01864a8a", "place_type": "city", "full_name": "Melbourne, Victoria", "bounding_box": box},
        "entities": entities,
    }
    if len(text) > 140:
        tweet["extended_tweet"] = {"full_text": text, "entities": entities}
    if may_repost and rng.random() < 0.3:
        tweet["retweeted_status"] = make_tweet(rng, may_repost=False)
    return tweet


def make_lines(size_bytes: int) -> Iterator[str]:
    rng = random.Random(0)
    shapes = [json.dumps(make_tweet(rng), separators=(",", ":")) for _ in range(2000)]
    shapes = [shape.replace('"#@', "@").replace('@#"', "@") for shape in shapes]
    post_id = 1_135_000_000_000_000_001
    while size_bytes > 0:
        when = START + dt.timedelta(seconds=rng.randrange(28 * 86_400))
        line = rng.choice(shapes).replace("@ID@", str(post_id)).replace("@USER@", str(rng.randrange(1, 50_000)))
        yield line.replace("@TIME@", when.strftime("%a %b %d %H:%M:%S +0000 %Y"))
        post_id, size_bytes = post_id + 1, size_bytes - len(line)


def write_file(path: Path, size_bytes: int, *, as_array: bool) -> None:
    """The array has no line break at all, which is the hardest case for memory."""
    opening, between, closing = ("[", ",", "]") if as_array else ("", "\n", "\n")
    with path.open("w") as file:
        for number, line in enumerate(make_lines(size_bytes)):
            file.write((between if number else opening) + line)
        file.write(closing)


def read_with_loop(path: Path) -> int:
    """The peer. It is spared the parsing of times."""
    posts = []
    with path.open("rb") as file:
        for line in file:
            tweet = json.loads(line)
            text = html.unescape(tweet.get("extended_tweet", {}).get("full_text") or tweet["text"])
            lon, lat = tweet["coordinates"]["coordinates"] if tweet["coordinates"] else (None, None)
            author = tweet["user"]["id_str"], tweet["user"]["screen_name"]
            posts.append((tweet["id_str"], *author, tweet["created_at"], text, lat, lon, "retweeted_status" in tweet))
    return len(posts)


def read_with_pgent(path: Path) -> int:
    from pgent_lib.reading.many import Reader
    from pgent_lib.reading.settings import ReadingSettings

    return sum(len(batch.posts) for batch in Reader(ReadingSettings()).read([path]))


def measure(name: str, *command: object) -> float:
    """Print one row of the table, and return the seconds taken."""
    cost = timed(*command)
    print(f"{name:24}{cost}", flush=True)
    return cost.wall_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size-mb", type=int, default=2048)
    parser.add_argument("--folder", type=Path, help="where the files are written, and deleted again")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        print({"loop": read_with_loop, "pgent": read_with_pgent}[options.read[0]](Path(options.read[1])))
        return
    read = sys.executable, __file__, "--read"
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder, "tweets.json")
        write_file(path, options.size_mb * 2**20, as_array=False)
        peer = measure("json.loads loop, lines", *read, "loop", path)
        print(f"  {peer / measure('read_posts, lines', *read, 'pgent', path):.1f} times as fast as the loop")
        ingest = measure("pgent ingest, lines", PGENT, "ingest", path, "--home", Path(folder, "lines"))
        print(f"  {peer / ingest:.1f} times as fast as the loop")
        write_file(path, options.size_mb * 2**20, as_array=True)
        measure("read_posts, array", *read, "pgent", path)
        measure("pgent ingest, array", PGENT, "ingest", path, "--home", Path(folder, "array"))


if __name__ == "__main__":
    main()
