"""The tokenizer: one pass over the UTF-8 bytes of a column of text, in any script.

A token is a word, a hashtag, an @handle, a symbol (an emoji or a lone @), or one character of a script that is written
without spaces. Links are dropped. A token's hash covers only its case-folded letters, so `Fire`, `#fire` and `@FIRE`
share a hash and differ in kind.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import ArrayLike

from pgent_lib.core.cache_folder import cached_arrays
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.kernels import helper, kernel, lean_kernel, record, series_of

WORD, HASHTAG, HANDLE, UNSPACED, SYMBOL = range(5)  # kinds of token
MAX_SIZE = 64  # characters of a token that count
TOKENIZER_VERSION = 1  # raise it when a hash changes, so that cached tables of hashes are made again
QUOTATION = '["“]@\\w+:|\\bRT @|//@'  # opens someone else's words, on Twitter or Weibo
_BASE = np.uint64(0x9E3779B97F4A7C15)
# The hash is a polynomial: that of a + b is hash(a) * SHIFTS[size of b] + hash(b).
SHIFTS = np.array([pow(int(_BASE), size, 2**64) for size in range(MAX_SIZE + 1)], np.uint64)
LETTER_RECORD = record(u8="hash_before", i8="offset", u4="code", b1="capital cut")  # `cut` is free for the caller
_HTTP, _HTTPS, _WWW = (np.frombuffer(prefix, np.uint8) for prefix in (b"http://", b"https://", b"www."))
# Affixes that mean "at", and their replacements.
_LOCATIVE_AFFIXES = {
    r"(\p{Lu}\pL{2,})['’]n?[dt][ae]\p{Ll}*": "$1",  # Turkish
    r"(\p{Hangul}{2,}?)(?:에서|에|으로|까지)[는도]?(\PL|$)": "at $1$2",
    r"(^|\s)ب(ال\pL{3,})": "${1}at $2",  # Arabic
}
_MAY_HAVE_AFFIX = "['’]n?[dt][ae]|에|으로|까지|بال"  # far quicker to search for than the patterns themselves

# Classes of character.
PUNCTUATION, SPACE, SILENT, LETTER, MARK, UNSPACED_LETTER, PICTURE, HASH, AT = range(9)
TABLE_SIZE = 0x20001  # the last entry, an ideograph, stands for all later code points

# Later patterns win.
_CLASS_PATTERNS = {
    SPACE: r"[\s\u200b\-·&&[^\n\r]]",
    PICTURE: r"[\p{Extended_Pictographic}\p{Regional_Indicator}]",
    LETTER: r"[\pL\pN_]",
    UNSPACED_LETTER: r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ&&\pL]",
    MARK: r"[\pMﾞﾟ]",
    # Apostrophes, joiners, skin tones, and the optional vowels and stretching of Arabic.
    SILENT: r"['’\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\u0640\u064b-\u0652&&[^\u200b]]",
    HASH: "[#＃]",
    AT: "[@＠]",
}
_ACCENT = r"[\u0300-\u036f\u0653-\u0655]"  # those that writers leave out; Indic vowel signs are not among them
_PLAINER = dict(zip("øłđħıةىیکヶヵ٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "oldhiهييكケカ01234567890123456789", strict=True))


class Tokens(NamedTuple):
    """The tokens of text i are `starts[i]:starts[i + 1]` in the other arrays."""

    starts: np.ndarray
    hashes: np.ndarray  # uint64, the same in every process
    kinds: np.ndarray
    breaks: np.ndarray  # whether the token opens its text, or follows punctuation, a line break or a link
    capitals: np.ndarray  # whether its first letter is a capital
    shouts: np.ndarray  # whether it has several letters, and all are capitals
    sizes: np.ndarray  # in characters
    offsets: np.ndarray  # of the first letter in `utf8`
    lengths: np.ndarray  # in bytes
    utf8: np.ndarray
    bounds: np.ndarray  # text i takes the bytes `bounds[i]:bounds[i + 1]`

    def texts(self, indices: ArrayLike) -> pl.Series:
        """The folded text of some tokens, without any # or @ in front."""
        chosen = np.asarray(indices, np.int64)
        spelled = _spell(self.utf8, self.offsets[chosen], self.sizes[chosen], *character_tables(True))
        return pl.Series(spelled.tobytes().decode("utf-32-le").split("\n")[:-1], dtype=pl.String)

    def between(self, starts: np.ndarray, stops: np.ndarray) -> pl.Series:
        """The text between some offsets in `utf8`, as it was written."""
        bounds = np.append(0, np.cumsum(stops - starts))
        data = np.empty(bounds[-1], np.uint8)
        _copy(self.utf8, starts, bounds, data)
        return series_of(pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(bounds), pa.py_buffer(data)))

    def written(self, indices: np.ndarray) -> pl.Series:
        return self.between(self.offsets[indices], self.offsets[indices] + self.lengths[indices])

    def code_points(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Turn offsets in `utf8` into counts of code points from the start of the texts `rows`."""
        trailing, first = np.flatnonzero(self.utf8 >> 6 == 2), self.bounds[rows]
        return offsets - first - np.searchsorted(trailing, offsets) + np.searchsorted(trailing, first)


def tokenize(texts: pl.Series, *, accents: bool = True) -> Tokens:
    """Tokenize each text. With `accents=False`, Güell and Guell share a hash."""
    array = texts.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, bounds, data = array.buffers()
    bounds = np.frombuffer(bounds, np.int64)[array.offset : array.offset + len(array) + 1].copy()
    utf8 = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    # A token takes at least a byte. Pages that stay unused cost no memory.
    columns = [np.empty(len(utf8), dtype) for dtype in ("u8", "u1", "?", "?", "?", "u1", "i8", "i4")]
    starts = np.zeros(len(bounds), np.int64)
    _scan(*character_tables(accents), capital_table(), Tokens._make([starts, *columns, utf8, bounds]))
    return Tokens._make([starts, *(column[: starts[-1]] for column in columns), utf8, bounds])


@lean_kernel
def _copy(utf8: np.ndarray, starts: np.ndarray, bounds: np.ndarray, data: np.ndarray) -> None:
    for piece in range(len(starts)):
        for at in range(bounds[piece], bounds[piece + 1]):
            data[at] = utf8[starts[piece] + at - bounds[piece]]


@helper
def _decode(utf8: np.ndarray, at: int) -> tuple[int, int]:
    """Return the code point at a byte offset, and the offset after it."""
    code = int(utf8[at])
    if code < 0x80:
        return code, at + 1
    width = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> width
    for i in range(1, width):
        code = code << 6 | utf8[at + i] & 0x3F
    return code, at + width


@helper
def _opens_with(utf8: np.ndarray, at: int, end: int, prefix: np.ndarray) -> bool:
    size = 0
    while size < len(prefix) and at + size < end and utf8[at + size] | 0x20 == prefix[size]:
        size += 1
    return size == len(prefix)


@kernel
def _scan(classes: np.ndarray, folded: np.ndarray, is_capital: np.ndarray, out: Tokens) -> None:
    """Fill in `out` from its `utf8` and `bounds`."""
    starts, hashes, kinds, breaks, capitals, shouts, sizes, offsets, lengths, utf8, bounds = out
    count, last = 0, TABLE_SIZE - 1
    for text in range(len(bounds) - 1):
        at, end, broken, word_end = bounds[text], bounds[text + 1], True, -1
        while at < end:
            code, after = _decode(utf8, at)
            first = classes[min(code, last)]
            if first in (SPACE, SILENT, MARK, PUNCTUATION):
                at, broken = after, broken or first == PUNCTUATION
                continue
            if (code | 0x20 == 0x68 and (_opens_with(utf8, at, end, _HTTP) or _opens_with(utf8, at, end, _HTTPS))) or (
                code | 0x20 == 0x77 and _opens_with(utf8, at, end, _WWW)
            ):
                while at < end and 0x20 < utf8[at] < 0x80:
                    at += 1
                broken = True
                continue
            kind = WORD if first == LETTER else UNSPACED if first == UNSPACED_LETTER else SYMBOL
            if first in (HASH, AT):
                following = classes[min(_decode(utf8, after)[0], last)] if after < end else SPACE
                # Without spaces nothing shows where a hashtag ends, so there # is punctuation.
                named = following == LETTER or (following == UNSPACED_LETTER and first == AT)
                if (first == HASH and not named) or (first == AT and at == word_end):
                    at, broken = after, True
                    continue
                if named:
                    kind, first, at = HASHTAG if first == HASH else HANDLE, following, after
                    code, after = _decode(utf8, at)
            takes_unspaced = kind == HANDLE and first == UNSPACED_LETTER
            offsets[count], size, value = at, 1, np.uint64(folded[code] if code < last else code) * _BASE
            at, stop, shouted = after, after, is_capital[min(code, last)]
            capitals[count] = shouted
            while at < end and kind != SYMBOL:
                code, after = _decode(utf8, at)
                this = classes[min(code, last)]
                if (
                    (this == LETTER and kind != UNSPACED)
                    or this == MARK
                    or (this == UNSPACED_LETTER and takes_unspaced)
                ):
                    stop, shouted = after, shouted & is_capital[min(code, last)]
                    if size < MAX_SIZE:
                        size, value = size + 1, (value + np.uint64(folded[code] if code < last else code)) * _BASE
                elif this != SILENT:
                    break
                at = after
            hashes[count], kinds[count], breaks[count], sizes[count] = value, kind, broken, size
            shouts[count], lengths[count] = shouted & (size > 1), stop - offsets[count]
            count, broken, word_end = count + 1, False, at if kind == WORD else -1
        starts[text + 1] = count


@helper
def read_letters(tokens: Tokens, token: int, tables: tuple, letters: np.ndarray) -> None:
    """Fill in a `LETTER_RECORD` for each character of a token, and one for its end.

    `tables` are the character tables that it was made with, and `capital_table`.
    """
    (classes, folded, is_capital), at, size, last = tables, tokens.offsets[token], 0, TABLE_SIZE - 1
    letters[0]["hash_before"] = 0
    while size < tokens.sizes[token]:
        letter = letters[size]
        letter["offset"] = at
        code, at = _decode(tokens.utf8, at)
        if classes[min(code, last)] != SILENT:
            letter["capital"], letter["code"] = is_capital[min(code, last)], folded[code] if code < last else code
            letters[size + 1]["hash_before"] = (letter["hash_before"] + np.uint64(letter["code"])) * _BASE
            size += 1
    letters[size]["offset"], letters[size]["capital"], letters[size]["code"] = at, False, 0


@helper
def hash_letters(letters: np.ndarray, first: int, end: int) -> np.uint64:
    return letters[end]["hash_before"] - letters[first]["hash_before"] * SHIFTS[end - first]


@kernel
def _spell(
    utf8: np.ndarray, offsets: np.ndarray, sizes: np.ndarray, classes: np.ndarray, folded: np.ndarray
) -> np.ndarray:
    """The tokens' folded code points, each token followed by a line break."""
    spelled, count, last = np.empty(len(sizes) * (MAX_SIZE + 1), np.uint32), 0, TABLE_SIZE - 1
    for token in range(len(offsets)):
        at, end = offsets[token], count + sizes[token]
        while count < end:
            code, at = _decode(utf8, at)
            if classes[min(code, last)] != SILENT:
                spelled[count] = folded[code] if code < last else code
                count += 1
        spelled[count] = 10
        count += 1
    return spelled[:count]


def plain_tokens(texts: pl.Series) -> Tokens:
    """Tokenize without accents, after taking locative affixes off their names. The ranker reads these tokens."""
    if len(rows := texts.str.contains(_MAY_HAVE_AFFIX).arg_true()):
        changed = texts.gather(rows)
        for pattern, replacement in _LOCATIVE_AFFIXES.items():
            changed = changed.str.replace_all(pattern, replacement)
        texts = texts.clone().scatter(rows, changed)
    return tokenize(texts, accents=False)


@cache
def character_tables(accents: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each code point's class, and the code point that it folds to (lower case, plain width and font)."""
    stamp = fingerprint_of(TOKENIZER_VERSION, pl.__version__, accents, _CLASS_PATTERNS, _ACCENT, _PLAINER)
    tables = cached_arrays(f"characters-{stamp}", lambda: _classify(accents))
    return tables["classes"], tables["folded"]


def _classify(accents: bool) -> dict[str, np.ndarray]:
    characters = _characters()
    classes = np.full(TABLE_SIZE, PUNCTUATION, np.uint8)
    for kind, pattern in _CLASS_PATTERNS.items():
        classes[characters.str.contains(pattern).to_numpy()] = kind
    forms = characters.str.normalize("NFKC").str.to_lowercase().replace({"ς": "σ", "i̇": "i"})
    if not accents:
        classes[characters.str.contains(_ACCENT).to_numpy()] = SILENT
        forms = forms.str.normalize("NFD").str.replace_all(_ACCENT, "").str.normalize("NFC").replace(_PLAINER)
    forms = forms.zip_with(forms.str.len_chars() == 1, characters)
    return {"classes": classes, "folded": np.frombuffer(forms.str.join().item().encode("utf-32-le"), np.uint32)}


@cache
def capital_table() -> np.ndarray:
    def find() -> dict[str, np.ndarray]:
        return {"capitals": _characters().str.contains(r"[\p{Lu}\p{Lt}]").to_numpy()}

    return cached_arrays(f"capitals-{pl.__version__}", find)["capitals"]


def _characters() -> pl.Series:
    codes = np.arange(TABLE_SIZE, dtype=np.uint32)
    codes[0xD800:0xE000] = 0xFFFD  # surrogates are not text
    return pl.Series(list(codes.tobytes().decode("utf-32-le")))
