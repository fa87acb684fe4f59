"""Made-up posts and profiles in many languages, for fitting the geoparser: random words with place names among them.

The labelled collections are in English. These show which of another language's everyday words look like places, and how
names look when they are declined, in a script without capitals, in a user's gazetteer or in a profile.
"""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.geoparsing.normalisation import CUES
from pgent_lib.places.world import WORLD, world


class Language(NamedTuple):
    countries: str
    script: str = "Latin"
    affixes: tuple[tuple[str, str], ...] = ()  # patterns of a name, and how it may be declined
    space: str = " "
    capitals: float = 0.1  # the share of rarer words that have one


LANGUAGES = {
    "en": Language("US US US GB CA AU NZ IN NG ZA IE PH KE PK", affixes=(("$", "'s"),)),
    "es": Language("ES MX AR CO CL PE VE"),
    "pt": Language("BR PT"),
    "fr": Language("FR BE CA"),
    "it": Language("IT"),
    "de": Language("DE AT CH", affixes=(("$", "s"), ("ö", "oe"), ("ü", "ue"), ("ß", "ss")), capitals=0.5),
    "nl": Language("NL BE"),
    "id": Language("ID"),
    "fil": Language("PH"),
    "pl": Language("PL"),
    "tr": Language(
        "TR", affixes=(("$", "'da"), ("$", "'ye"), ("[eiöü][^aıou]*$", r"\g<0>de"), ("[aıou][^eiöü]*$", r"\g<0>dan"))
    ),
    "fi": Language(
        "FI", affixes=(("[aou]$", r"\g<0>ssa"), ("[aou]$", r"\g<0>lla"), ("i$", "issa"), ("[äöy]$", r"\g<0>ssä"))
    ),
    "ru": Language(
        "RU BY KZ", "Cyrillic", (("[аяь]$", "и"), ("а$", "е"), ("[вгдкнрт]$", r"\g<0>е"), ("[вгдкнрт]$", r"\g<0>а"))
    ),
    "uk": Language("UA", "Cyrillic"),
    "el": Language("GR", "Greek"),
    "ar": Language("EG SA IQ SY MA", "Arabic", (("^", "ب"), ("^ال", "لل"), ("^", "و"))),
    "fa": Language("IR", "Arabic"),
    "he": Language("IL", "Hebrew"),
    "hi": Language("IN", "Devanagari"),
    "ko": Language("KR", "Hangul", (("$", "에서"), ("$", "에"))),
    "ja": Language("JP", r"Han}\p{Katakana", space=""),
    "zh": Language("CN TW", "Han", space=""),
}
LABELS = pl.Schema(
    {"row": pl.Int64, "start": pl.Int64, "end": pl.Int64, "kind": pl.String, "lat": pl.Float64, "lon": pl.Float64}
)
_OWN_KINDS = "venue", "street", "neighbourhood", "park", "station"
_OWN_PLACES = 200


class MadeUp(NamedTuple):
    texts: pl.Series
    labels: pl.DataFrame
    region: list[str]
    places: pl.DataFrame | None


def make_posts(code: str, size: int, seed: int, *, profiles: bool = False) -> MadeUp:
    """Make a collection about one country or state. Some come with their region, and some with a gazetteer."""
    writer = _Writer(code, np.random.default_rng([seed, *code.encode()]), has_gazetteer=seed % 3 == 1 and not profiles)
    texts, labels = [], []
    for row in range(size):
        text = ""
        for piece, place in writer.profile() if profiles else writer.post():
            text += writer.language.space * bool(text and piece[0] != ",")
            labels += [(row, len(text), len(text + piece), place["kind"], place["lat"], place["lon"])] if place else []
            text += piece
        cased = writer.rng.choice([text, text.lower(), text.upper()], p=[0.75, 0.22, 0.03])
        texts.append(str(cased) if len(cased) == len(text) else text)
    region = [writer.unit if seed % 4 < 2 else WORLD]
    return MadeUp(pl.Series(texts), pl.DataFrame(labels, LABELS, orient="row"), region, writer.gazetteer)


Piece = tuple[str, dict[str, Any] | None]  # words, and the place that they name


class _Writer:
    def __init__(self, code: str, rng: np.random.Generator, has_gazetteer: bool) -> None:
        self.language, self.rng = LANGUAGES[code], rng
        self.words, frequencies = _words(code)
        self.everyday, self.telling = np.cumsum(frequencies), np.cumsum(frequencies**0.6)
        self.cues = [word for word in self.words[:60] if word in CUES]
        self.places = places = _places(self.language.script)
        weights, at_home = (
            places["population"].fill_null(20_000).to_numpy() ** 0.6,
            places["country"].eq_missing(rng.choice(self.language.countries.split())),
        )
        weights *= places["kind"].replace_strict({"country": 12.0, "county": 0.25}, default=1.0).to_numpy()
        capital = places.row(
            self._draw(np.cumsum(weights * (at_home & (places["kind"] == "town")).to_numpy())), named=True
        )
        state = capital["region_id"] if rng.random() < 0.5 else None
        self.unit, inside = state or capital["country_id"], places["region_id"].eq_missing(state) if state else at_home
        famous = weights**1.7
        self.local, self.national, self.famous = (
            np.cumsum(chances) for chances in (weights * inside.to_numpy(), weights**1.3 * at_home.to_numpy(), famous)
        )
        self.gazetteer = self._own_places(capital) if has_gazetteer else None

    def post(self) -> list[Piece]:
        groups: list[list[Piece]] = [
            [(word, None)] for word in self._filler(int(self.rng.integers(2, 18)), self.everyday)
        ]
        for _ in range(self.rng.choice(3, p=[0.45, 0.45, 0.1])):
            cue = [(str(self.rng.choice(self.cues)), None)] if self.cues and self.rng.random() < 0.5 else []
            groups.insert(
                self.rng.integers(len(groups) + 1), cue + self._name(local=0.65, qualified=0.12, declined=0.55)
            )
        (opening, place), *rest = (piece for group in groups for piece in group)
        return [(opening[0].upper()[0] + opening[1:], place), *rest]

    def profile(self) -> list[Piece]:
        draw, filler = (
            self.rng.random(),
            self._filler(int(self.rng.integers(1, 5)), self.telling if self.rng.random() < 0.7 else self.everyday),
        )
        junk: list[Piece] = [(word.title() if draw * 100 % 1 < 0.5 else word, None) for word in filler]
        first, second = (self._name(local=0.3, qualified=0.5, declined=0) for _ in range(2))
        return (
            first
            if draw < 0.6
            else [*first, ("/", None), *second]
            if draw < 0.66
            else junk[:2] + first
            if draw < 0.7
            else junk
        )

    def _filler(self, size: int, chances: np.ndarray) -> list[str]:
        ranks, draws = np.searchsorted(chances, self.rng.random(size) * chances[-1]), self.rng.random((size, 2))
        return [
            (self.words[rank].title() if rank > 200 and capital < self.language.capitals else self.words[rank])
            + "." * (stop < 0.07)
            for rank, (capital, stop) in zip(ranks, draws.tolist(), strict=True)
        ]

    def _name(self, local: float, qualified: float, declined: float) -> list[Piece]:
        draw = self.rng.random()
        if self.gazetteer is not None and draw < 0.5:
            place = self.gazetteer.row(int(self.rng.integers(_OWN_PLACES)), named=True)
        elif draw > 0.96:
            return [(self._invented(), {"kind": "town", "lat": -89.0, "lon": 0.0})]  # which no gazetteer has
        else:
            chances = (
                self.local if self.rng.random() < local else self.national if self.rng.random() < 0.5 else self.famous
            )
            place = self.places.row(self._draw(chances), named=True)
            if self.rng.random() < qualified and (parent := self._parent(place)):
                return [(self._spelled(place), place), *[(",", None)] * (self.rng.random() < 0.7), parent]
        name = self._spelled(place)
        if self.language.affixes and self.rng.random() < declined * (0.1 if self.language == LANGUAGES["en"] else 1):
            name = re.sub(*self.language.affixes[self.rng.integers(len(self.language.affixes))], name)
        return [(name, place)]

    def _parent(self, place: dict[str, Any]) -> Piece | None:
        wanted = place["region_id"] if place["kind"] != "region" and self.rng.random() < 0.6 else place["country_id"]
        parent = _parents(self.language.script).get(wanted)
        if not parent or wanted == place["place_id"]:
            return None
        is_coded = parent["abbreviations"] and parent["country"] in ("US", "CA", "AU", "BR") and self.rng.random() < 0.7
        return str(self.rng.choice(parent["abbreviations"])) if is_coded else self._spelled(parent), parent

    def _spelled(self, place: dict[str, Any]) -> str:
        names = place.get("names") or [place["name"]]
        is_usual = self.language.script == "Latin" and self.rng.random() < (
            0.98 if self.language == LANGUAGES["en"] else 0.9
        )
        return names[0 if is_usual else self.rng.integers(len(names))]

    def _invented(self) -> str:
        """Join the halves of two towns' names."""
        first, second = (self._spelled(self.places.row(self._draw(self.national), named=True)) for _ in range(2))
        return first[: max(len(first) // 2, 2)].strip() + second[len(second) // 2 :].strip().lower()

    def _own_places(self, town: dict[str, Any]) -> pl.DataFrame:
        """Places that the posts name, and as many that are named after everyday words and that no post means."""
        size, common = _OWN_PLACES, self._filler(3 * _OWN_PLACES, self.telling)
        rare = [
            self._invented() if self.rng.random() < 0.7 else self.words[self.rng.integers(4000, 20_000)].title()
            for _ in range(size)
        ]
        names = [
            self.language.space.join([name, word.strip(".").title()][:: self.rng.choice([1, -1])])
            if self.rng.random() < 0.4
            else name
            for name, word in zip(rare, common, strict=False)
        ]
        names += [
            word.strip(".").title()
            for word in self._filler(size, self.everyday) + common[size:]
            if word in self.words[:3000]
        ]
        lat, lon = self.rng.normal((town["lat"], town["lon"]), 0.05, (len(names), 2)).T
        return pl.DataFrame({"name": names, "kind": self.rng.choice(_OWN_KINDS, len(names)), "lat": lat, "lon": lon})

    def _draw(self, running_chances: np.ndarray) -> int:
        return int(np.searchsorted(running_chances, self.rng.random() * running_chances[-1]))


@cache
def _words(code: str) -> tuple[list[str], np.ndarray]:
    """A language's words, commonest first, and their frequencies."""
    import wordfreq

    words = {word: share for word, share in wordfreq.get_frequency_dict(code, "small").items() if word[0].isalpha()}
    return list(words), np.array(list(words.values()))


@cache
def _places(script: str) -> pl.DataFrame:
    """The places that have `names` in a script."""
    names = pl.concat_list("name", "other_names").list.filter(
        pl.element().str.contains(rf"^[\p{{{script}}}\pMー .'-]{{2,}}$")
    )
    country_id = pl.col("place_id").filter(pl.col("kind") == "country").first().over("country")
    places = world().select(
        "place_id",
        "kind",
        "lat",
        "lon",
        "population",
        "country",
        "region_id",
        "abbreviations",
        names=names,
        country_id=country_id,
    )
    return places.filter(pl.col("names").list.len() > 0).collect()


@cache
def _parents(script: str) -> dict[str, dict[str, Any]]:
    return {
        place["place_id"]: place
        for place in _places(script).filter(pl.col("kind").is_in(["country", "region"])).to_dicts()
    }
