"""What each Unicode code point is to the tokenizer, as two look-up tables."""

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


@cache
def character_tables() -> tuple[np.ndarray, np.ndarray]:
    """The class of each code point, and the code point that it folds to (lower case, plain width and font)."""
    folded = np.arange(TABLE_SIZE, dtype=np.uint32)
    folded[0xD800:0xE000] = 0xFFFD  # surrogates are not text
    characters = pl.Series(list(folded.tobytes().decode("utf-32-le")))
    classes = np.full(TABLE_SIZE, PUNCTUATION, np.uint8)
    for kind, pattern in _PATTERNS.items():
        classes[characters.str.contains(pattern).to_numpy()] = kind
    plain = characters.str.normalize("NFKC").str.to_lowercase().replace({"ς": "σ", "i̇": "i"})
    changed = ((plain != characters) & (plain.str.len_chars() == 1)).arg_true()
    folded[changed.to_numpy()] = [ord(character) for character in plain.gather(changed)]
    return classes, folded
