"""Made-up posts and profiles in many languages, for fitting the geoparser: random words with place names among them.

The labelled collections are in English. These show which of another language's everyday words look like places, and how
names look when they are declined, in a script without capitals, in a user's gazetteer or in a profile.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.geoparsing.matcher.normalisation import CUES
from pgent_lib.places.world import WORLD, regions_named, world


class Language(NamedTuple):
    countries: str
    script: str = "Latin"
    affixes: str = ""  # ways to decline a name, each as PATTERN>REPLACEMENT
    declined: float = 0.5  # the share of names that are
    has_cases: bool = False  # its list of words holds declined names
    space: str = " "
    capitals: float = 0.05  # the share of rarer words that have one


LANGUAGES = {
    "en": Language("US US US US GB CA AU NZ IN NG ZA IE PH KE PK", affixes="$>'s", declined=0.05),
    "es": Language("ES MX AR CO CL PE VE"),
    "pt": Language("BR PT"),
    "fr": Language("FR BE CA"),
    "it": Language("IT"),
    "de": Language("DE AT CH", affixes="$>s ö>oe ü>ue ß>ss", declined=0.2, capitals=0.5),
    "nl": Language("NL BE"),
    "id": Language("ID"),
    "fil": Language("PH"),
    "pl": Language("PL"),
    "tr": Language(
        "TR", affixes=r"$>'da $>'ye ([eiöü][^aıou]*)$>\1de ([aıou][^eiöü]*)$>\1dan", declined=0.8, has_cases=True
    ),
    "fi": Language("FI", affixes=r"$>ssa $>lla (.)$>\1\1n", declined=0.7, has_cases=True),
    "ru": Language(
        "RU BY KZ", "Cyrillic", r"[аяь]$>и а$>е ([вгдкнрт])$>\1е ([вгдкнрт])$>\1а", declined=0.7, has_cases=True
    ),
    "uk": Language("UA", "Cyrillic"),
    "el": Language("GR", "Greek"),
    "ar": Language("EG SA IQ SY MA", "Arabic", "^>ب ^ال>لل ^>و", declined=0.3),
    "fa": Language("IR", "Arabic"),
    "he": Language("IL", "Hebrew"),
    "hi": Language("IN", "Devanagari"),
    "ko": Language("KR", "Hangul", "$>에서 $>에"),
    "ja": Language("JP", r"Han}\p{Katakana", space=""),
    "zh": Language("CN TW", "Han", space=""),
}
LABELS = pl.Schema(
    {"row": pl.Int64, "start": pl.Int64, "end": pl.Int64, "kind": pl.String, "lat": pl.Float64, "lon": pl.Float64}
)
_APPEAL = {"country": 8.0, "continent": 2.0, "region": 0.3, "county": 0.15}  # against a town with as many people
_FAMOUS_APPEAL = 1e6
_NOWHERE = {"kind": "town", "lat": -89.0, "lon": 0.0}  # where the names that no gazetteer has are
_OWN_KINDS, _OWN_PLACES = ("venue", "shop", "station", "street", "neighbourhood", "neighbourhood"), 150

Place = dict[str, Any]
Piece = tuple[str, Place | None]  # words, and the place that they name


class MadeUp(NamedTuple):
    texts: pl.Series
    labels: pl.DataFrame
    region: list[str]
    places: pl.DataFrame | None
    profiles: bool


def make_posts(code: str, size: int, seed: int) -> MadeUp:
    """Make a collection about one country or state. The seed says whether it is of profiles, and what it comes with."""
    writer, profiles = (
        _Writer(code, Random(f"{code} {seed}"), seed % 4 < 2),
        seed % 6 == 5 or (code == "en" and seed % 6 == 2),
    )
    if seed % 3 == 1:
        writer.add_gazetteer()
    texts, labels = [], []
    for row in range(size):
        text = ""
        for piece, place in writer.profile() if profiles else writer.post():
            text += writer.language.space * bool(text and piece != ",")
            if place:
                labels.append((row, len(text), len(text + piece), place["kind"], place["lat"], place["lon"]))
            text += piece
        (cased,) = writer.random.choices([text, text.lower(), text.upper()], [70, 27, 3])
        texts.append(cased if len(cased) == len(text) else text)
    region, places = [writer.unit if writer.has_region else WORLD], pl.DataFrame(writer.own) if writer.own else None
    return MadeUp(pl.Series(texts), pl.DataFrame(labels, LABELS, orient="row"), region, places, profiles)


def town_names(size: int, region: Sequence[str], seed: int) -> pl.DataFrame:
    """Draw towns for an English text to name, most of them in the region: `name`, `kind`, `lat` and `lon`."""
    towns, units = _places("Latin").filter(kind="town"), regions_named(region)["place_id"].implode()
    appeal = towns["appeal"].to_numpy() ** 0.5 * (
        1 + 3 * towns["country"].is_in(LANGUAGES["en"].countries.split()[:7]).to_numpy()
    )
    local = appeal * (towns["region_id"].is_in(units) | towns["country_id"].is_in(units)).fill_null(False).to_numpy()
    chances = appeal / appeal.sum() + 2 * local / max(local.sum(), 1)
    drawn = np.random.default_rng(seed).choice(len(towns), size, p=chances / chances.sum())
    return towns[drawn].select("kind", "lat", "lon", name=pl.col("names").list.first())


class _Writer:
    """Writes about one `unit`. The attributes that hold chances are running sums, over `words` or over `places`."""

    def __init__(self, code: str, random: Random, has_region: bool) -> None:
        self.code, self.language, self.random, self.has_region = code, LANGUAGES[code], random, has_region
        self.words, self.everyday, self.telling = _words(code)
        self.cues = [word for word in self.words[:60] if word in CUES]
        self.places = places = _places(self.language.script)
        countries, appeal = self.language.countries.split(), places["appeal"].to_numpy()
        at_home = places["country"].eq_missing(random.choice(countries)).to_numpy()
        self.town = self._place(np.cumsum(appeal**0.6 * at_home * (places["kind"] == "town").to_numpy()))
        state = self.town["region_id"] if random.random() < 0.5 else None
        self.unit = state or self.town["country_id"]
        inside = places["region_id"].is_in([state]).fill_null(False).to_numpy() if state else at_home
        self.local = np.cumsum(appeal**0.6 * inside)
        self.national = np.cumsum(appeal * at_home)
        self.famous = np.cumsum(appeal * (1 + 7 * places["country"].is_in(countries[:7]).fill_null(False).to_numpy()))
        self.own: list[Place] = []

    def add_gazetteer(self) -> None:
        """Add places that the posts name, and then some that are named after everyday words and that no post means."""
        named = []
        for word in self._draw_words(_OWN_PLACES, self.telling):
            # The name of a well-known district is a common word of its language.
            listed = self.words[round(1200 * 15 ** self.random.random())].title()
            name = self.random.choices([self._invented(), listed, self._spelled(self._place(self.local))], [4, 5, 1])[0]
            parts = self.random.sample([name, word.title()], 2) if self.random.random() < 0.25 else [name]
            named.append((self.language.space.join(parts), self.random.choice(_OWN_KINDS)))
        decoys = self.random.sample(self.words[:1200], _OWN_PLACES)
        for name, kind in named + [(word.title(), self.random.choice(_OWN_KINDS[:4])) for word in decoys]:
            lat, lon = (self.random.gauss(self.town[axis], 0.05) for axis in ("lat", "lon"))
            self.own.append({"name": name, "kind": kind, "lat": lat, "lon": lon})

    def post(self) -> list[Piece]:
        groups = [[piece] for piece in self._filler(self.random.randrange(1, 16), self.everyday)]
        for _ in range(self.random.choices(range(3), [40, 50, 10])[0]):
            has_cue = self.cues and self.random.random() < 0.5
            cue: list[Piece] = [(self.random.choice(self.cues), None)] if has_cue else []
            groups.insert(self.random.randrange(len(groups) + 1), cue + self._name(0.55, 0.12, self.language.declined))
        (opening, place), *rest = (piece for group in groups for piece in group)
        return [(opening[0].upper()[0] + opening[1:], place), *rest]

    def profile(self) -> list[Piece]:
        junk = self._filler(self.random.randrange(1, 5), self.random.choice([self.telling, self.everyday]))
        junk = junk if self.random.random() < 0.5 else [(word.title(), None) for word, _ in junk]
        first, second = (self._name(local=0.25, qualified=0.5, declined=0) for _ in range(2))
        return self.random.choices([first, [*first, ("/", None), *second], junk[:2] + first, junk], [60, 6, 4, 30])[0]

    def _filler(self, size: int, chances: np.ndarray) -> list[Piece]:
        def written(word: str) -> str:
            has_capital = self.random.random() < self.language.capitals and word not in self.words[:200]
            return (word.title() if has_capital else word) + "." * (self.random.random() < 0.07)

        return [(written(word), None) for word in self._draw_words(size, chances)]

    def _name(self, local: float, qualified: float, declined: float) -> list[Piece]:
        draw = self.random.random()
        if draw > 0.95:  # a village that the gazetteer lacks may have a namesake far away
            return [(self._any_name() if draw > 0.98 and self.has_region else self._invented(), _NOWHERE)]
        if self.own and draw < 0.65:
            place = self.random.choice(self.own[:_OWN_PLACES])
        else:
            elsewhere = self.random.choice([self.national, self.famous])
            place = self._place(self.local if self.random.random() < local else elsewhere)
            if self.random.random() < qualified and (pieces := self._with_parent(place)):
                return pieces
        name = self._spelled(place)
        return [(self._declined(name) if self.random.random() < declined else name, place)]

    def _declined(self, name: str) -> str:
        """Take a form that the language's list of words has, if any, and else make one."""
        rules = [rule.split(">") for rule in self.language.affixes.split()]
        made = [re.sub(pattern, replacement, name) for pattern, replacement in rules if re.search(pattern, name)]
        stem, words = name.lower()[: max(len(name) - 2, 4)], _alphabetical(self.code)
        similar = (
            words[bisect_left(words, stem) : bisect_left(words, stem + "\uffff")] if self.language.has_cases else []
        )
        listed = [word.capitalize() for word in similar if 0 <= len(word) - len(name) <= 4]
        return self.random.choice(listed or made or [name])

    def _with_parent(self, place: Place) -> list[Piece] | None:
        """People say "Paris, Texas" above all where the name alone would mislead."""
        if self.random.random() < 0.3:
            place = self.places.row(self.random.choice(_namesakes(self.language.script)[place["names"][0]]), named=True)
        wanted = place["region_id" if place["kind"] != "region" and self.random.random() < 0.6 else "country_id"]
        parent = _parents(self.language.script).get(wanted)
        if not parent or wanted == place["place_id"]:
            return None
        uses_codes = parent["abbreviations"] and parent["country"] in ("US", "CA", "AU", "BR")
        is_coded = uses_codes and self.random.random() < 0.7
        spelled = self.random.choice(parent["abbreviations"]) if is_coded else self._spelled(parent)
        return [(self._spelled(place), place), *[(",", None)] * (self.random.random() < 0.7), (spelled, parent)]

    def _spelled(self, place: Place) -> str:
        names = place.get("names") or [place["name"]]
        short = [name for name in names if names[0].startswith(f"{name} ") and place["kind"] == "town"]
        if short and self.random.random() < 0.7:  # Newcastle, for Newcastle upon Tyne
            return self.random.choice(short)
        if self.code == "en":
            return names[0]
        # A city goes by the name that the language's list of words has, as Londres or 東京.
        shares = _shares(self.code) if place.get("appeal", 0) > _FAMOUS_APPEAL else {}
        usual = 3e-6 * (self.language.script == "Latin")
        chances = [min(shares.get(name.lower(), 0), 3e-5) + 1e-7 + usual * (name == names[0]) for name in names]
        return self.random.choices(names, chances)[0]

    def _any_name(self) -> str:
        return self._spelled(self.places.row(self.random.randrange(len(self.places)), named=True))

    def _invented(self) -> str:
        """Join the halves of two places' names."""
        first, second = self._spelled(self._place(self.local)), self._any_name()
        return first[: max(len(first) // 2, 2)].strip() + second[len(second) // 2 :].strip().lower()

    def _place(self, chances: np.ndarray) -> Place:
        return self.places.row(self._draw(chances), named=True)

    def _draw_words(self, size: int, chances: np.ndarray) -> list[str]:
        return [self.words[self._draw(chances)] for _ in range(size)]

    def _draw(self, chances: np.ndarray) -> int:
        return int(chances.searchsorted(self.random.random() * chances[-1]))


@cache
def _shares(code: str) -> dict[str, float]:
    """A language's words, commonest first, each with its share of all words."""
    import wordfreq

    return {word: share for word, share in wordfreq.get_frequency_dict(code, "small").items() if word[0].isalpha()}


@cache
def _words(code: str) -> tuple[Sequence[str], np.ndarray, np.ndarray]:
    """Those words, with running sums of their chances: as they are, and flattened."""
    shares = np.array([*_shares(code).values()])
    return [*_shares(code)], np.cumsum(shares), np.cumsum(shares**0.6)


@cache
def _alphabetical(code: str) -> list[str]:
    return sorted(_words(code)[0])


@cache
def _places(script: str) -> pl.DataFrame:
    """The places that have `names` in a script. `appeal` is about how often each is named."""
    in_script = pl.element().str.contains(rf"^[\p{{{script}}}\pMー .'-]{{2,}}$")
    fame = (pl.col("other_names").list.len().fill_null(0) + 1).sqrt()
    people = pl.col("population").fill_null(pl.when(pl.col("kind").is_in(["town", "county"])).then(1e3).otherwise(2e5))
    places = world().select(
        *("place_id", "kind", "lat", "lon", "country", "region_id", "abbreviations"),
        names=pl.concat_list("name", "other_names").list.filter(in_script),
        country_id=pl.col("place_id").filter(pl.col("kind") == "country").first().over("country"),
        appeal=people * fame * pl.col("kind").replace_strict(_APPEAL, default=1.0),
    )
    return places.filter(pl.col("names").list.len() > 0).collect().rechunk()


@cache
def _namesakes(script: str) -> dict[str, list[int]]:
    rows = _places(script).with_row_index().group_by(pl.col("names").list.first()).agg("index")
    return dict(rows.rows())


@cache
def _parents(script: str) -> dict[str, Place]:
    parents = _places(script).filter(pl.col("kind").is_in(["country", "region"]))
    return {place["place_id"]: place for place in parents.to_dicts()}
