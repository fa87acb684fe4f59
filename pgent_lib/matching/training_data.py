"""Training examples for the ranker and the name scorer: held-out geotags that went through the real stages.

The cities are augmented by thinning their geotags and gazetteers and respelling their text, and small generated towns
are added, so that the weights suit archives and scripts unlike the given ones.
"""

import datetime as dt
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.posts import geotagged, inside, prepare_posts
from pgent_lib.filters.geotag_filter import is_listed
from pgent_lib.filters.not_place_detection import find_not_places
from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.geoparsing.elsewhere import chance_of_being_here
from pgent_lib.learning.network import Examples
from pgent_lib.matching.holdout import hash_uniform, hold_out
from pgent_lib.matching.ranker.calibration import POSTS_PER_AUTHOR, label_shortlists
from pgent_lib.matching.ranker.weights import Weights
from pgent_lib.places.city import complete_city
from pgent_lib.places.gazetteer import read_places
from pgent_lib.settings import CitySettings, Settings

POSTS_PER_ROUND, POSTS_PER_TOWN = 4000, 100
FOREIGN_TEXTS = 20_000  # that each city lends to the others
_DISTRICT_DEGREES = 0.005, 0.08  # the side of the smallest and of the largest

NAME_POSTS_PER_AUTHOR = 200
# So that the scorer learns how names are used, and not which of these cities' names are popular.
USES_PER_AUTHOR, USES_PER_LOCATION = 2, 60


class City(NamedTuple):
    geotags: pl.DataFrame  # inside the city, and neither on a town tag nor by a bot
    places: pl.DataFrame | None
    settings: Settings
    foreign_texts: pl.Series | None = None  # of the other cities


def with_foreign_texts(city: City, others: Sequence[City]) -> City:
    """Add texts from other cities, except those that say so. They are dealt with after ranking."""
    if not others:
        return city
    texts = pl.concat(other.geotags["text"].sample(FOREIGN_TEXTS, with_replacement=True, seed=0) for other in others)
    any_place = pl.repeat("?", len(texts), eager=True)
    is_unsaid = chance_of_being_here(texts, np.ones(len(texts)), any_place, city.settings.city.area) == 1
    return city._replace(foreign_texts=texts.filter(is_unsaid) if is_unsaid.any() else None)


def read_city(folder: Path) -> City:
    posts, places, settings = read_folder(folder)
    geotags = geotagged(posts).filter(inside(settings.city.area))
    geotags = geotags.remove(is_listed(find_not_places(geotags, places, settings)))
    if geotags.is_empty():
        raise PgentError(f"No post in {folder} has a geotag, and the weights are learnt from those that do.")
    return City(geotags, places, settings)


def read_folder(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame | None, Settings]:
    """Read `posts.parquet`, and `places.parquet` and a zone's name in `timezone` if the folder has them."""
    posts, gazetteer, zone = (folder / name for name in ("posts.parquet", "places.parquet", "timezone"))
    if not posts.is_file():
        raise PgentError(f"{folder} holds no posts.parquet. Give each city a folder with its posts in that file.")
    frame, places = pl.read_parquet(posts), read_places(gazetteer) if gazetteer.is_file() else None
    city = CitySettings(timezone=zone.read_text().strip() if zone.is_file() else None)
    city = complete_city(city, geotagged(prepare_posts(frame, city.zone)), places)
    if city.bbox is None:
        raise PgentError(f"No post in {folder} has a geotag, and the weights are learnt from those that do.")
    return prepare_posts(frame, city.zone), places, Settings(city=city)


class Augmentation(NamedTuple):
    """How one round of training alters a city."""

    strangers: float = 0.15  # the share of authors who never geotag
    days_off: float = 0.15  # the share of the others' days without a geotag
    most_places: int | None = None  # of the gazetteer
    respell: Callable[[pl.Series], pl.Series] | None = None
    by_post: bool = False  # authors geotag some posts of a day and not others
    foreign: float = 0.0  # the share of texts that are another city's, as in an archive that was gathered by keyword


def city_examples(city: City, weights: Weights, rounds: int) -> list[Examples]:
    augmentations = zip(range(rounds), cycle(AUGMENTATIONS))
    return [_round(city, weights, number, augmentation, POSTS_PER_ROUND) for number, augmentation in augmentations]


def town_examples(weights: Weights, towns: int) -> list[Examples]:
    kinds = [augmentation for augmentation in AUGMENTATIONS if augmentation.strangers < 0.99]
    return [_round(make_town(seed), weights, seed, kinds[seed % len(kinds)], POSTS_PER_TOWN) for seed in range(towns)]


def concat_examples(rounds: Iterable[Examples]) -> Examples:
    return Examples(*(np.ascontiguousarray(np.concatenate(parts)) for parts in zip(*rounds, strict=True)))


def without_spaces(texts: pl.Series) -> pl.Series:
    """Imitate Chinese: turn each word into one to three Han characters, which many words share, with no spaces."""

    def respell(match: re.Match) -> str:
        if not match["word"]:
            return match[0]
        word = match["word"].lower()
        draws = (zlib.crc32(f"{word}{'.' * i}".encode()) / 2**32 for i in range(min(len(word) // 3 + 1, 3)))
        return "".join(chr(0x4E00 + int(3000**draw)) for draw in draws)

    pattern = re.compile(r"https?://\S+ ?|@\w+ ?|[#@ ]*(?P<word>\w+) *")
    return pl.Series([pattern.sub(respell, text) for text in texts], dtype=pl.String)


def without_case(texts: pl.Series) -> pl.Series:
    """Imitate Arabic, Hindi and other scripts that have no capitals."""
    return texts.str.to_lowercase()


def without_links(texts: pl.Series) -> pl.Series:
    """Imitate an archive that was cleaned, or a platform whose check-ins have no link."""
    return texts.str.replace_all(r" ?https?://\S+", "")


AUGMENTATIONS = (
    Augmentation(),
    Augmentation(strangers=0.95, days_off=0),
    Augmentation(strangers=1, foreign=0.3),
    Augmentation(most_places=0),
    Augmentation(respell=without_spaces),
    Augmentation(strangers=0.95, days_off=0.5, most_places=0),
    Augmentation(by_post=True),
    Augmentation(strangers=0.6, days_off=0.6, respell=without_links),
    Augmentation(strangers=0.85, respell=without_case),
    Augmentation(most_places=0, by_post=True),
    Augmentation(strangers=0.98, days_off=0, foreign=0.1),
    Augmentation(strangers=1, most_places=300, foreign=0.2),
    Augmentation(strangers=0.99, respell=without_spaces),
    Augmentation(strangers=0.95, most_places=1500, respell=without_links),
)


def augment(city: City, augmentation: Augmentation, seed: int = 0) -> City:
    """Return the city with the augmentation's texts, gazetteer and spelling."""
    geotags, places, settings, foreign_texts = city
    if foreign_texts is not None and augmentation.foreign:
        is_foreign = pl.Series(hash_uniform(geotags["post_id"], f"foreign {seed}") < augmentation.foreign)
        texts = foreign_texts.sample(len(geotags), with_replacement=True, seed=seed)
        geotags = geotags.with_columns(text=texts.zip_with(is_foreign, geotags["text"]))
    if places is not None and augmentation.most_places is not None:
        places = places.sample(min(augmentation.most_places, len(places)), seed=seed)
    if augmentation.respell:
        geotags = geotags.with_columns(text=augmentation.respell(geotags["text"]))
        places = None if places is None else places.with_columns(name=augmentation.respell(places["name"]))
    return City(geotags, places, settings)


def _round(city: City, weights: Weights, number: int, augmentation: Augmentation, size: int) -> Examples:
    salt, (geotags, places, settings, _) = f"fit {number}", augment(city, augmentation, number)
    if augmentation.by_post:
        parts = hold_out(geotags.with_columns(user_id="post_id", owner="user_id"), salt, author_days=0)
        kept, held_out = (part.with_columns(user_id="owner") for part in parts)
    else:
        kept, held_out = hold_out(geotags, salt, authors=augmentation.strangers, author_days=augmentation.days_off)
    draws = {name: hash_uniform(held_out["post_id"], salt + name) for name in ("order", "draw")}
    eligible = pl.col("order").rank().over("user_id") <= POSTS_PER_AUTHOR
    held_out = held_out.with_columns(**draws).with_columns(wanted=eligible & (pl.col("draw") * eligible.sum() < size))
    held_out = _with_district_tags(held_out, salt) if number % 5 == 1 else held_out
    labelled = label_shortlists(held_out, kept, places, settings, weights)
    return Examples(*(np.moveaxis(array, -1, 0) for array in labelled[1:]))


def _with_district_tags(held_out: pl.DataFrame, salt: str) -> pl.DataFrame:
    """Give some authors' posts a made-up district tag: a box of random size that holds the true position."""
    size, shape, *where, chosen = (hash_uniform(held_out["post_id"], salt + " tag", number) for number in range(7))
    lat, lon = held_out["true_lat"].to_numpy(), held_out["true_lon"].to_numpy()
    side = _DISTRICT_DEGREES[0] * (_DISTRICT_DEGREES[1] / _DISTRICT_DEGREES[0]) ** size**1.5
    height, width = side * (0.7 + 0.6 * shape), side * (1.3 - 0.6 * shape) / np.cos(np.radians(lat))
    # The corners of a district's box are mostly outside the district.
    west, south = lon - width * (0.7 * where[0] + 0.3 * where[1]), lat - height * (0.7 * where[2] + 0.3 * where[3])
    tagged = pl.Series(chosen < 2 * hash_uniform(held_out["user_id"], salt + " tag") - 0.6)
    edges = {"tag_west": west, "tag_south": south, "tag_east": west + width, "tag_north": south + height}
    return held_out.with_columns(
        *(pl.when(tagged).then(pl.Series(edge, dtype=pl.Float32)).alias(name) for name, edge in edges.items()),
        tag_kind=pl.when(tagged).then(pl.lit("district")),
    )


_NAME_AUGMENTATIONS = {  # and the share of the posts that each gets
    Augmentation(): 1,
    Augmentation(foreign=1): 1,
    Augmentation(foreign=1, most_places=1500): 0.6,
    Augmentation(respell=without_links): 0.5,
    Augmentation(respell=without_links, most_places=400): 0.6,
    Augmentation(respell=without_case): 0.2,
    Augmentation(respell=without_spaces): 0.05,
    **{Augmentation(most_places=places): 0.6 for places in (100, 200, 400, 1500)},
}


def name_examples(city: City) -> list[pl.DataFrame]:
    """Return the features of each candidate location of a mention, and `hit`: whether the post was written there."""
    if city.places is None:
        return []
    geotags = city.geotags.with_columns(draw=hash_uniform(city.geotags["post_id"], "names")).sort("draw")
    geotags = geotags.filter(pl.int_range(pl.len()).over("user_id") < NAME_POSTS_PER_AUTHOR)
    cities = (
        augment(city._replace(geotags=geotags.filter(pl.col("draw") < share)), augmentation, seed)
        for seed, (augmentation, share) in enumerate(_NAME_AUGMENTATIONS.items())
    )
    return [candidates for version in cities if (candidates := _labelled_candidates(*version[:3])) is not None]


def _labelled_candidates(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame | None:
    if not (name_matcher := name_matcher_for(places, settings.city.area)):
        return None
    found, features = name_matcher.match(geotags["text"])
    posts = geotags[found["row"]]
    x, y = Plane.around(settings.city.area).to_metres(posts["lat"], posts["lon"])
    hits = np.hypot(found["x"] - x, found["y"] - y) <= HIT_M
    candidates = pl.DataFrame(features).cast(pl.Float32).with_columns(hit=hits)
    uses, count = posts.select("user_id", ngram=found["ngram"], site=found["site"]), pl.int_range(pl.len())
    kept = uses.with_row_index().filter(count.over("user_id", "ngram", "site") < USES_PER_AUTHOR)
    return candidates[kept.filter(count.over("ngram", "site") < USES_PER_LOCATION)["index"]]


def make_town(seed: int) -> City:
    """Generate a small, fully geotagged archive: anything from a few clean venues to scattered homes and chatter.

    Towns show the network clean or very young archives. They have no gazetteer, because made-up names are always right
    and would teach it to trust real ones too far.
    """
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    size, venue_count, days = int(between(30, 2500)), int(between(1.5, 60)), int(between(1, 30))
    author_count, extent = int(size * between(0.05, 5)) + 3, between(1500, 12_000)
    prior = rng.lognormal(0, rng.uniform(0, 1.2), venue_count)
    author = rng.integers(author_count, size=size)
    favourites, venue = (rng.choice(venue_count, n, p=prior / prior.sum()) for n in (author_count, size))
    venue = np.where(rng.random(size) < rng.choice([0, rng.random(), rng.random(), 1]), favourites[author], venue)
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
