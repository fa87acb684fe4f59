"""What each Unicode code point is to the tokenizer, as look-up tables."""

from functools import cache

import numpy as np
import polars as pl

PUNCTUATION, SPACE, SILENT, LETTER, MARK, UNSPACED, PICTURE, HASH, AT = range(9)
TABLE_SIZE = 0x20001  # the last entry, an ideograph, stands for all later code points

# Later patterns win.
_PATTERNS = {
    SPACE: r"[\s\u200b\-·&&[^\n\r]]",
    PICTURE: r"[\p{Extended_Pictographic}\p{Regional_Indicator}]",
    LETTER: r"[\pL\pN_]",
    UNSPACED: r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ&&\pL]",
    MARK: r"\pM",
    # Apostrophes, joiners, skin tones, and the optional vowels and stretching of Arabic.
    SILENT: r"['’\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\u0640\u064b-\u0652&&[^\u200b]]",
    HASH: "[#＃]",
    AT: "[@＠]",
}
_ACCENT = r"[\u0300-\u036f\u0653-\u0655]"  # those that writers leave out; Indic vowel signs are not among them
_PLAINER = dict(zip("øłđħıةى", "oldhiهي", strict=True))


@cache
def character_tables(accents: bool) -> tuple[np.ndarray, np.ndarray]:
    """The class of each code point, and the code point that it folds to (lower case, plain width and font)."""
    characters = _characters()
    classes = np.full(TABLE_SIZE, PUNCTUATION, np.uint8)
    for kind, pattern in _PATTERNS.items():
        classes[characters.str.contains(pattern).to_numpy()] = kind
    forms = characters.str.normalize("NFKC").str.to_lowercase().replace({"ς": "σ", "i̇": "i"})
    if not accents:
        classes[characters.str.contains(_ACCENT).to_numpy()] = SILENT
        forms = forms.str.normalize("NFD").str.replace_all(_ACCENT, "").str.normalize("NFC").replace(_PLAINER)
    forms = forms.zip_with(forms.str.len_chars() == 1, characters)
    return classes, np.frombuffer(forms.str.join().item().encode("utf-32-le"), np.uint32).copy()


@cache
def capital_table() -> np.ndarray:
    return _characters().str.contains(r"[\p{Lu}\p{Lt}]").to_numpy()


@cache
def _characters() -> pl.Series:
    codes = np.arange(TABLE_SIZE, dtype=np.uint32)
    codes[0xD800:0xE000] = 0xFFFD  # surrogates are not text
    return pl.Series(list(codes.tobytes().decode("utf-32-le")))
