"""Time the reading of posts: Twitter v1.1 JSON beside a Python loop over json.loads, a million CSV rows, and a folder
of 10,000 small JSON files.

    python benchmarks/ingest.py [--size-mb 2048] [--only json|csv|folder] [--folder DIR]

The posts are synthetic, with the size and shape of real ones. Each contestant runs in its own process,
start-up included. The folder needs twice the size free.
"""

import argparse
import csv
import datetime as dt
import html
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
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


def write_table(path: Path, rows: int) -> None:
    """One row in twenty has a line break in its text, and one in ten thousand is faulty."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["post_id", "user_id", "created_at", "text", "lat", "lon"])
        for number in range(rows):
            when = (START + dt.timedelta(seconds=2 * number)).isoformat() if number % 10_000 != 9 else "never"
            text = " ".join(rng.choices(WORDS, k=rng.randint(4, 20))) + rng.choice([",\n"] + [", too"] * 3 + [""] * 16)
            point = (f"{rng.gauss(centre, 0.05):.6f}" * (number % 10 == 0) for centre in (-37.81, 144.96))
            table.writerow([1_135_000_000_000_000_001 + number, rng.randrange(50_000), when, text, *point])


def write_folder(folder: Path, files: int) -> None:
    """Five tweets in each file: in turn as lines, as an indented array and as a search response."""
    folder.mkdir()
    lines = make_lines(2**40)
    for number in range(files):
        tweets = list(islice(lines, 5))
        parsed = list(map(json.loads, tweets))
        shapes = "\n".join(tweets), json.dumps(parsed, indent=1), json.dumps({"statuses": parsed})
        Path(folder, f"{number}.json").write_text(shapes[number % 3])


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
    from pgent_lib.reading.post_reader import PostReader
    from pgent_lib.settings import ReadingSettings

    return sum(len(batch.posts) for batch in PostReader(ReadingSettings()).read([path]))


def measure(name: str, *command: object) -> float:
    """Print one row of the table, and return the seconds taken."""
    cost = timed(*command)
    print(f"{name:24}{cost}", flush=True)
    return cost.wall_s


def ingest(name: str, path: Path) -> float:
    return measure(f"pgent ingest, {name}", PGENT, "ingest", path, "--home", path.with_name(f"home of {name}"))


def time_json(folder: Path, size_bytes: int) -> None:
    read, path = (sys.executable, __file__, "--read"), folder / "tweets.json"
    write_file(path, size_bytes, as_array=False)
    peer = measure("json.loads loop, lines", *read, "loop", path)
    print(f"  {peer / measure('the reader, lines', *read, 'pgent', path):.1f} times as fast as the loop")
    print(f"  {peer / ingest('lines', path):.1f} times as fast as the loop")
    write_file(path, size_bytes, as_array=True)
    measure("the reader, array", *read, "pgent", path)
    ingest("array", path)


def time_table(folder: Path, _: int) -> None:
    write_table(folder / "few.csv", 100)
    write_table(folder / "many.csv", 1_000_000)
    start_up = ingest("100 rows", folder / "few.csv")
    print(f"  {ingest('1M rows', folder / 'many.csv') - start_up:.1f} s, start-up aside")


def time_folder(folder: Path, _: int) -> None:
    write_folder(folder / "small", 10_000)
    ingest("folder", folder / "small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size-mb", type=int, default=2048)
    parser.add_argument("--only", choices=["json", "csv", "folder"])
    parser.add_argument("--folder", type=Path, help="where the files are written, and deleted again")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        print({"loop": read_with_loop, "pgent": read_with_pgent}[options.read[0]](Path(options.read[1])))
        return
    for name, compare in {"json": time_json, "csv": time_table, "folder": time_folder}.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                compare(Path(folder), options.size_mb * 2**20)


if __name__ == "__main__":
    main()
