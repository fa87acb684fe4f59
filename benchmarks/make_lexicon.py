"""Rebuild the geoparser's lexicon: what a pretrained model knows of the commonest English words, in a few numbers each.

    python benchmarks/make_lexicon.py pgent_lib/geoparsing/lexicon.parquet

The words are those of `wordfreq`, and the model is dslim/bert-base-NER (MIT). No post is read. Needs `torch` and
`transformers`, which P-GENT itself does not use. Fit the geoparser's weights again afterwards.
"""

import sys

import numpy as np
import polars as pl
import torch
import wordfreq
from transformers import AutoModelForTokenClassification, AutoTokenizer

MODEL, WORDS, BATCH = "dslim/bert-base-NER", 50_000, 256
SENTENCE = "They talked about {} today"  # which says nothing of what the word is
_WORD_AT, _LAYER = 4, 10  # the word's first piece, and a layer that knows kinds of name
NAME_COMPONENTS, USE_COMPONENTS = 4, 16


def components(vectors: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Weighted principal components, scaled to a spread of a third."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors - np.average(vectors, axis=0, weights=weights)
    variances, axes = np.linalg.eigh(np.cov(vectors.T, aweights=weights))
    return vectors @ (axes / np.sqrt(variances.clip(1e-12)))[:, : -count - 1 : -1] / 3


def main() -> None:
    words = [word for word in wordfreq.top_n_list("en", WORDS, "large") if word.isalpha() and word.isascii()]
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForTokenClassification.from_pretrained(MODEL, dtype=torch.bfloat16).eval()
    chances, states = [], []
    for first in range(0, len(words), BATCH):
        sentences = [SENTENCE.format(word.title()) for word in words[first : first + BATCH]]
        with torch.inference_mode():
            out = model(**tokenizer(sentences, padding=True, return_tensors="pt"), output_hidden_states=True)
        chances.append((out.logits[:, _WORD_AT].float() / 2).softmax(-1).numpy())  # tempered, since it is overconfident
        states.append(out.hidden_states[_LAYER][:, _WORD_AT].float().numpy())
    tags = [model.config.label2id[f"B-{tag}"] for tag in ("LOC", "PER", "ORG", "MISC")]

    # The vocabulary is in order of frequency, so it tells how often a word has a capital.
    vocabulary = tokenizer.get_vocab()
    ranks = np.array([[vocabulary.get(form, 60_000) for form in (word, word.title())] for word in words])
    embeddings = model.get_input_embeddings().weight.detach().float().numpy()
    usual = [word.title() if capital < lower else word for word, (lower, capital) in zip(words, ranks, strict=True)]
    uses = np.array(
        [embeddings[pieces].mean(axis=0) for pieces in tokenizer(usual, add_special_tokens=False).input_ids]
    )
    frequencies = np.array([wordfreq.word_frequency(word, "en") for word in words])
    columns = [
        np.concatenate(chances)[:, tags],
        np.log(60_000 / ranks) / 4,
        components(np.concatenate(states), np.ones(len(words)), NAME_COMPONENTS),
        components(uses, frequencies**0.6, USE_COMPONENTS),
    ]
    vectors = (np.hstack(columns) * 32).round().clip(-127, 127).astype(np.int8)
    pl.DataFrame({"word": words, "vector": vectors}).write_parquet(sys.argv[1], compression_level=19)


if __name__ == "__main__":
    main()
