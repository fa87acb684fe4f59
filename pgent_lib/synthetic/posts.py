"""The synthetic city's posts."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane

ZONE = "Australia/Melbourne"
BOX = (144.75, -38.0, 145.2, -37.6)
START = dt.datetime(2017, 4, 10, tzinfo=ZoneInfo(ZONE))
POSTS_PER_AUTHOR_DAY = 0.9
POSTS_PER_ATTENDEE = 1.5

# Name, latitude, longitude, and what people talk about there.
VENUES = [
    ("Federation Square", -37.8180, 144.9691, "big screen,gallery,steps"),
    ("the MCG", -37.8200, 144.9834, "footy,members stand,scoreboard"),
    ("Queen Victoria Market", -37.8076, 144.9568, "doughnuts,deli hall,mangoes"),
    ("St Kilda Beach", -37.8676, 144.9740, "penguins,pier,kite surfers"),
    ("Melbourne Zoo", -37.7841, 144.9515, "giraffes,meerkats,butterfly house"),
    ("Southern Cross", -37.8184, 144.9525, "platform,regional train,skybus"),
    ("Lygon Street", -37.7990, 144.9672, "gelato,gnocchi,tiramisu"),
    ("the Botanic Gardens", -37.8304, 144.9796, "picnic,fern gully,swans"),
    ("Albert Park", -37.8467, 144.9700, "lake loop,sailing,driving range"),
    ("Chapel Street", -37.8480, 144.9937, "boutiques,vintage jacket,rooftop"),
    ("Brunswick Street", -37.7990, 144.9784, "records,street art,open mic"),
    ("Flemington", -37.7886, 144.9126, "horses,roses,grandstand"),
    ("Footscray Market", -37.8003, 144.9012, "pho,banh mi,injera"),
    ("Williamstown", -37.8620, 144.9050, "ferry,fish and chips,marina"),
    ("Chadstone", -37.8862, 145.0829, "sales,car park,food court"),
    ("Box Hill", -37.8190, 145.1215, "dumplings,bubble tea,hot pot"),
    ("Brighton Beach", -37.9181, 144.9862, "bathing boxes,low tide,dog walk"),
    ("the airport", -37.6690, 144.8410, "boarding,baggage,red eye"),
]
EVENTS = ["concert", "parade", "fireworks", "derby", "flood", "marathon", "blackout", "rally", "tennis", "fire"]
CHATTER = [
    *("coffee", "weather", "dinner", "homework", "the news", "a podcast", "the weekend", "a headache", "the cat"),
    *("emails", "a nap", "laundry", "breakfast", "a movie", "traffic", "rain", "the dog", "a deadline", "my phone"),
]
OPENINGS = ["so much", "here for", "all about", "and now", "too much", "back to", "nothing but", "still on"]


def make_city(days: int = 21, authors: int = 600, seed: int = 0, geotaggers: float = 0.5) -> pl.DataFrame:
    """Posts from homes, venues and events, and a bot. `true_lat` and `true_lon` are known for every post.

    `geotaggers` is the share of authors who ever geotag. In real archives it is a tenth or less.
    """
    rng = np.random.default_rng(seed)
    plane = Plane.around(BOX)
    venues = np.column_stack(plane.to_metres([v[1] for v in VENUES], [v[2] for v in VENUES]))
    posts = pl.concat(
        [_daily_life(days, authors, venues, rng), _events(days, authors, venues, rng), _bot(days, authors, venues)]
    ).sort("hour", "author")
    lat, lon = plane.to_degrees(posts["x"], posts["y"])
    # The last author is the bot, which geotags whenever anybody does.
    habit = np.append(np.where(rng.random(authors) < 1 - geotaggers, 0, rng.beta(3, 2, authors)), geotaggers > 0)
    tagged = pl.Series(rng.random(len(posts)) < habit[posts["author"]])
    return posts.with_columns(true_lat=lat.round(6), true_lon=lon.round(6)).select(
        post_id=(pl.int_range(pl.len()) + 1_000_000).cast(pl.String),
        user_id=pl.format("synthetic_{}", "author"),
        created_at=START.astimezone(dt.UTC) + pl.duration(seconds=(pl.col("hour") * 3600).cast(pl.Int64)),
        text="text",
        lat=pl.when(tagged).then("true_lat"),
        lon=pl.when(tagged).then("true_lon"),
        true_lat="true_lat",
        true_lon="true_lon",
    )


def _daily_life(days: int, authors: int, venues: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    size = int(days * authors * POSTS_PER_AUTHOR_DAY)
    activity = rng.lognormal(0, 0.8, authors)
    author = rng.choice(authors, size, p=activity / activity.sum())
    # Homes lie north and east of the bay.
    homes = venues[0] + np.abs(rng.normal(0, [7000, 6000], (authors, 2))) + [-2500, 0]
    homes[::3] = venues[0] + np.abs(rng.normal(0, [5000, 6000], homes[::3].shape)) * [1, -1] + [2500, 0]
    haunts = rng.zipf(1.4, (authors, 3)) % len(VENUES)
    venue = haunts[author, rng.integers(3, size=size)]
    out = rng.random(size) < 0.55
    place = np.where(out[:, None], venues[venue], homes[author]) + rng.normal(0, 45, (size, 2))
    topics = pl.Series([topic for v in VENUES for topic in v[3].split(",")])[3 * venue + rng.integers(3, size=size)]
    subject = topics.zip_with(pl.Series(out & (rng.random(size) < 0.6)), _pick(CHATTER, size, rng))
    text = _pick(OPENINGS, size, rng) + " " + subject + _at(venue, out & (rng.random(size) < 0.4))
    hour = 24 * rng.integers(days, size=size) + rng.triangular(6, 19, 24, size)
    return _frame(author, hour, text, place)


def _events(days: int, authors: int, venues: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    count = 2 * days
    starts = 24 * (np.arange(count) // 2) + np.tile([11, 18.5], days) + rng.uniform(0, 1.5, count)
    hosts = rng.integers(len(VENUES) - 1, size=count)
    crowds = [rng.choice(authors, int(authors * rng.uniform(0.06, 0.14)), replace=False) for _ in range(count)]
    attendee, event = np.concatenate(crowds), np.repeat(np.arange(count), [len(crowd) for crowd in crowds])
    posted = rng.integers(len(attendee), size=int(len(attendee) * POSTS_PER_ATTENDEE))
    author, event, size = attendee[posted], event[posted], len(posted)
    kind = pl.Series(EVENTS)[rng.integers(len(EVENTS), size=count)][event]
    hashtag = (" #" + kind + pl.Series(event).cast(pl.String)).set(pl.Series(rng.random(size) < 0.5), "")
    text = _pick(OPENINGS, size, rng) + " the " + kind + _at(hosts[event], rng.random(size) < 0.3) + hashtag
    place = venues[hosts[event]] + rng.normal(0, 60, (size, 2))
    return _frame(author, starts[event] + rng.uniform(0, 1, size), text, place)


def _bot(days: int, author: int, venues: np.ndarray) -> pl.DataFrame:
    hour = np.arange(6, 24 * days, 0.5)
    template = "Weather station reading {}: temperature {} degrees, wind from the bay at {} knots, no rain so far"
    number = pl.int_range(len(hour))
    text = pl.select(pl.format(template, number, 9 + number % 48 // 4, 3 + number % 17)).to_series()
    return _frame(np.full(len(hour), author), hour, text, np.tile(venues[0] + [6000, 9000], (len(hour), 1)))


def _pick(phrases: list[str], size: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(phrases)[rng.integers(len(phrases), size=size)]


def _at(venue: np.ndarray, named: np.ndarray) -> pl.Series:
    return pl.Series(["", *(f" at {v[0]}" for v in VENUES)])[np.where(named, venue + 1, 0)]


def _frame(author: np.ndarray, hour: np.ndarray, text: pl.Series, place: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"author": author, "hour": hour, "text": text, "x": place[:, 0], "y": place[:, 1]})
