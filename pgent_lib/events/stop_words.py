"""spaCy's stop words, each post taking those of its own language: "fire" is Danish for four, and "sea" is Spanish."""

import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from pgent_lib.core.kernels import lean_kernel
from pgent_lib.events.terms import positions
from pgent_lib.text.hashes import hash_terms

# Earlier languages win ties.
LANGUAGES = (  # noqa: SIM905
    "en es pt fr de it ca nl id tl tr pl ro cs sk hr hu sv nb da fi ru uk bg sr el ar fa ur he hi bn mr ta te th vi "
    "zh ja ko"
).split()
# spaCy lists "do" and "n't" apart, but the tokenizer here reads "dont".
_MORE_ENGLISH = (  # noqa: SIM905
    "aint arent cant couldnt didnt doesnt dont hasnt havent isnt shouldnt wasnt werent wont wouldnt "
    "im ive youre youve youll hes shes theyre weve thats theres whats lets rt"
).split()


def is_stop_word(hashes: np.ndarray, starts: np.ndarray, latin: np.ndarray) -> np.ndarray:
    """Mark the stop words of each text's language: the one with most distinct stop words in the text.

    English starts one word ahead, so one word in Latin letters never makes a text foreign.
    """
    vocabulary, languages = _stop_words()
    seen_in, votes, marked = np.full(len(languages), -1), np.zeros(len(LANGUAGES), np.int64), np.empty_like(latin)
    _mark(positions(hashes, vocabulary), starts, latin, languages, seen_in, votes, marked)
    return marked


@cache
def _stop_words() -> tuple[np.ndarray, np.ndarray]:
    """The stop words' hashes, and a bit for each language that has the word."""
    spec = find_spec("spacy")  # finds the package without the two seconds that importing it takes
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "lang"
    lists = [list(runpy.run_path(str(folder / code / "stop_words.py"))["STOP_WORDS"]) for code in LANGUAGES]
    lists[0] += _MORE_ENGLISH
    vocabulary, word = np.unique(
        hash_terms(pl.Series([word for words in lists for word in words])), return_inverse=True
    )
    languages = np.zeros(len(vocabulary), np.int64)
    np.bitwise_or.at(languages, word, (1 << np.arange(len(lists))).repeat([len(words) for words in lists]))
    return vocabulary, languages


@lean_kernel
def _mark(
    words: np.ndarray,
    starts: np.ndarray,
    latin: np.ndarray,
    languages: np.ndarray,
    seen_in: np.ndarray,
    votes: np.ndarray,
    marked: np.ndarray,
) -> None:
    for text in range(len(starts) - 1):
        for token in range(starts[text], starts[text + 1]):
            if words[token] >= 0 and seen_in[words[token]] != text:
                seen_in[words[token]] = text
                bits, weight = languages[words[token]], 2 - latin[token]
                for language in range(len(votes)):
                    votes[language] += (bits >> language & 1) * weight
        chosen, most = 0, votes[0] + 1
        for language in range(len(votes)):
            if votes[language] > most:
                chosen, most = language, votes[language]
            votes[language] = 0
        for token in range(starts[text], starts[text + 1]):
            marked[token] = words[token] >= 0 and languages[words[token]] >> chosen & 1 == 1
