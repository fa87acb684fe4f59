"""Posts as the ranker reads them: without accents, and with a glued word for "at" taken off its name."""

import polars as pl

from pgent_lib.text.tokens import Tokens, tokenize

_GLUED = {
    r"(\p{Lu}\pL{2,})['’]n?[dt][ae]\p{Ll}*": "$1",  # Turkish
    r"(\p{Hangul}{2,}?)(?:에서|에|으로|까지)[는도]?(\PL|$)": "at $1$2",
    r"(^|\s)ب(ال\pL{3,})": "${1}at $2",  # Arabic
}
_ANY_GLUED = "|".join(_GLUED)


def plain_tokens(texts: pl.Series) -> Tokens:
    if len(rows := texts.str.contains(_ANY_GLUED).arg_true()):
        changed = texts.gather(rows)
        for pattern, unglued in _GLUED.items():
            changed = changed.str.replace_all(pattern, unglued)
        texts = texts.clone().scatter(rows, changed)
    return tokenize(texts, accents=False)
