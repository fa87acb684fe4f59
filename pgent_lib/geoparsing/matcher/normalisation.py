"""Normalise tokens for name matching: one spelling for each word, and flags for its form and context."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import kernel
from pgent_lib.text import tokens as tk
from pgent_lib.text.vocabulary import Vocabulary, hash_spans, hash_terms, number_of, numbered

# Each line lists the forms of one word. Translations count, because visitors translate the generic part of a name.
_SYNONYMS = """
    street st str saint sant san sankt calle carrer rue strasse straße rua ul ulica улица улиц ул jalan jl sokak sk
    avenue ave av avda avinguda avenida avgda caddesi cad cd проспект пр
    road rd carretera ctra estrada
    boulevard blvd bd bulevar bulvari бульвар
    highway hwy
    parkway pkwy pky
    expressway expy expwy
    turnpike tpke
    causeway cswy
    drive dr doctor
    lane ln
    court ct
    terrace ter terr te
    square sq plaza plaça placa pza plz place pl piazza praça platz площадь площад пл
    paseo passeig pg pso
    park parc parque parco pk
    garden gardens jardin jardins jardines jardim gdns
    beach bch playa platja praia plage
    market mercat mercado mercato marché mkt
    museum museu museo musée
    palace palau palacio palazzo palais
    cathedral catedral cathédrale cattedrale
    castle castell castillo castello château
    theatre theater teatre teatro
    tower towers torre torres tour turm
    bridge puente pont ponte brücke
    church iglesia església igreja église chiesa kirche
    library biblioteca bibliothèque bibliothek
    restaurant restaurante ristorante
    cafe caffe
    foundation fundació fundación fundação fondation fondazione
    institute institut instituto istituto
    school escola escuela école scuola schule
    port puerto
    centre center ctr centro
    station stn sta estació estación estação stazione
    stadium estadi estadio stadio stade
    airport aeroport aeropuerto aeroporto
    international intl internacional
    university univ universitat universidad universidade université
    hospital hosp
    building bldg
    heights hts
    mount mt
    fort ft
    north n
    south s
    east e
    west w
    northeast ne
    northwest nw
    southeast se
    southwest sw
"""
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
STANDARD = {word: words[0] for words in map(str.split, _SYNONYMS.strip().splitlines()) for word in words}
STANDARD |= {word: str(number) for number, word in enumerate(_ORDINALS.split(), 1)}

# A name with one of these standard words is long or wide, whatever the gazetteer's single point and kind say.
_LONG = "street avenue road boulevard highway parkway expressway causeway drive paseo way bridge river 路 街 道"
_WIDE = "park beach airport university campus island bay hills heights downtown estate area county city 区 湖 市"
# Writers leave these out, or change them. `amp` is what remains of an escaped &.
_LINKING_WORDS = "the of and amp de del dels des du da das dos di della la las les le el los els der van von"
# Cues are prepositions that introduce the place where someone is.
_CUES = "at in near outside inside from en a al em no na à au aux bei im am auf op på w в на у ở tại في 在 于 於"
# With a capital, these end the name of a newspaper, which is seldom the place that it is named after, or its office.
_MASTHEADS = """journal times post herald tribune gazette chronicle telegraph observer guardian inquirer examiner
    sentinel courier globe news magazine zeitung"""
LONG, WIDE, LINKING_WORDS, CUES, MASTHEADS = map(str.split, (_LONG, _WIDE, _LINKING_WORDS, _CUES, _MASTHEADS))

# Flags. A word is SIGNED if it is a hashtag or a handle, and AFTER_BREAK if punctuation or a symbol comes before it.
CAPITAL, NUMBER, SIGNED, UNSPACED, AFTER_BREAK, AFTER_CUE, AFTER_AT, IN_AT_PHRASE = (1 << bit for bit in range(8))
LINK, MASTHEAD, AFTER_WORD_AT = (1 << bit for bit in range(8, 11))


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


STANDARD |= {_ordinal(number): str(number) for number in range(1, 400)}


class Words(NamedTuple):
    """The words of text i are `starts[i]:starts[i + 1]` in the other arrays."""

    starts: np.ndarray
    hashes: np.ndarray
    sizes: np.ndarray
    flags: np.ndarray
    tokens: np.ndarray  # the token that each word was


class _Spellings(NamedTuple):
    """By a token's number in `known`: its standard form, its own flags, and those that it gives the next word."""

    known: Vocabulary
    hashes: np.ndarray
    sizes: np.ndarray
    flags: np.ndarray
    next_flags: np.ndarray


def normalise(tokens: tk.Tokens, *, links: bool = False) -> Words:
    """Normalise tokens that were made with `accents=False`. Linking words are dropped, unless `links` keeps them."""
    columns = [np.empty(len(tokens.hashes), kind) for kind in (np.uint64, np.uint8, np.uint16, np.int32)]
    starts = np.zeros(len(tokens.starts), np.int64)
    _normalise(tokens, _spellings(), links, Words(starts, *columns))
    return Words(starts, *(column[: starts[-1]] for column in columns))


def hash_standard(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash and the size of each short text's standard words, written together."""
    words = normalise(tk.tokenize(texts, accents=False), links=True)
    sizes = np.diff(np.append(0, np.cumsum(words.sizes, dtype=np.int64))[words.starts])
    hashes = hash_spans(words.hashes, words.sizes, words.starts[:-1], np.diff(words.starts))
    return hashes, sizes.clip(max=tk.MAX_SIZE).astype(np.uint8)


@cache
def generic_words() -> dict[str, np.ndarray]:
    """The hashes of the words that make a name long or wide."""
    return {
        "long_word": hash_terms(pl.Series(LONG), accents=False),
        "wide_word": hash_terms(pl.Series(WIDE), accents=False),
    }


def running_count(marked: np.ndarray) -> np.ndarray:
    """The number of marked words before each word, and in all."""
    counts = np.zeros(len(marked) + 1, np.int32)
    np.cumsum(marked.view(np.uint8), out=counts[1:])
    return counts


@cache
def _spellings() -> _Spellings:
    forms = {word: word for word in CUES + MASTHEADS} | STANDARD | {link: link for link in LINKING_WORDS}
    written, standard = (tk.tokenize(pl.Series(list(side)), accents=False) for side in (forms, forms.values()))
    known, numbers = numbered(written.hashes)
    spellings = _Spellings(known, *(np.zeros(len(forms) + 1, kind) for kind in ("u8", "u1", "u2", "u2")))
    spellings.hashes[numbers] = standard.hashes
    spellings.sizes[numbers] = standard.sizes
    spellings.flags[numbers] = [LINK * (form in LINKING_WORDS) | MASTHEAD * (form in MASTHEADS) for form in forms]
    spellings.next_flags[numbers] = [AFTER_CUE * (form in CUES) | AFTER_WORD_AT * (form == "at") for form in forms]
    return spellings


@kernel
def _normalise(tokens: tk.Tokens, spellings: _Spellings, links: bool, words: Words) -> None:
    count = 0
    for text in range(len(tokens.starts) - 1):
        inherited = AFTER_BREAK  # the flags that the next word gets
        for token in range(tokens.starts[text], tokens.starts[text + 1]):
            kind, letter = tokens.kinds[token], tokens.utf8[tokens.offsets[token]]
            inherited |= AFTER_BREAK * tokens.breaks[token]
            if kind == tk.SYMBOL:
                inherited = AFTER_BREAK | (AFTER_AT | IN_AT_PHRASE) * (letter == ord("@"))
                continue
            number = number_of(spellings.known, tokens.hashes[token])
            if spellings.flags[number] & LINK and not links:
                continue
            words.hashes[count] = spellings.hashes[number] if number else tokens.hashes[token]
            words.sizes[count] = spellings.sizes[number] if number else tokens.sizes[token]
            form = SIGNED * ((kind == tk.HASHTAG) | (kind == tk.HANDLE)) | UNSPACED * (kind == tk.UNSPACED)
            form |= CAPITAL * tokens.capitals[token] | NUMBER * ((letter >= ord("0")) & (letter <= ord("9")))
            words.flags[count], words.tokens[count] = inherited | form | spellings.flags[number], token
            lasting = IN_AT_PHRASE | (AFTER_CUE | AFTER_AT | AFTER_WORD_AT) * (spellings.flags[number] & LINK > 0)
            count, inherited = count + 1, inherited & lasting | spellings.next_flags[number]
        words.starts[text + 1] = count
