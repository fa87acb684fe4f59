"""Label the place names in a city's posts with a pretrained model, as a collection that `pgent train` can learn from.

    python benchmarks/label_names.py CITY_DIR OUT_DIR [--posts 15000] [--model dslim/bert-base-NER]

Crisis collections show few people, firms and everyday words that look like places. Ordinary posts show many. The labels
are the model's, and have no positions. Needs `torch` and `transformers`, which P-GENT itself does not use.
"""

import argparse
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

POSTS_PER_AUTHOR, BATCH = 40, 48
_NOT_WORDS = re.compile(r"https?://\S+|@\w+|#")
_WORD = re.compile(r"[^\W\d_]+")


def readable(texts: list[str]) -> list[str]:
    """Blank what the model has never seen, and restore the capitals that it relies on. Offsets stay as they are."""
    texts = [_NOT_WORDS.sub(lambda match: " " * len(match[0]), text) for text in texts]
    uses = Counter(word for text in texts for word in _WORD.findall(text)[1:])

    def cased(match: re.Match) -> str:
        usual = match[0].title()
        is_name = len(usual) == len(match[0]) > 3 and uses[usual] > 2 * uses[usual.lower()]
        return usual if is_name else match[0]

    return [_WORD.sub(cased, text) for text in texts]


def label(texts: list[str], name: str) -> Iterator[tuple[int, int, int]]:
    """Yield the row, start and end of each place name."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForTokenClassification.from_pretrained(name, dtype=torch.bfloat16).eval()
    opens, continues = (model.config.label2id[tag] for tag in ("B-LOC", "I-LOC"))
    order = sorted(range(len(texts)), key=lambda row: len(tokenizer.tokenize(texts[row])))
    for first in range(0, len(order), BATCH):
        rows = order[first : first + BATCH]
        pieces = tokenizer([texts[row] for row in rows], padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            tags = model(**pieces).logits.argmax(-1).tolist()
        for at, row in enumerate(rows):
            spans, before = [], -2
            for word in sorted({*pieces.word_ids(at)} - {None}):
                tag, (start, end) = tags[at][pieces.word_to_tokens(at, word).start], pieces.word_to_chars(at, word)
                if tag in (opens, continues):
                    start = spans.pop()[1] if tag == continues and before == word - 1 else start
                    spans.append((row, start, end))
                    before = word
            yield from spans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--posts", type=int, default=15_000)
    parser.add_argument("--model", default="dslim/bert-base-NER")
    options = parser.parse_args()
    posts = pl.read_parquet(options.city / "posts.parquet").sample(fraction=1, shuffle=True, seed=0)
    posts = posts.filter(pl.col("text").str.head(30).is_first_distinct())
    posts = posts.filter(pl.int_range(pl.len()).over("user_id") < POSTS_PER_AUTHOR).head(options.posts)
    names = list(label(readable(posts["text"].to_list()), options.model))
    names = pl.DataFrame(names, ["row", "start", "end"], orient="row")
    options.out.mkdir(parents=True, exist_ok=True)
    posts.write_parquet(options.out / "posts.parquet")
    if (gazetteer := options.city / "places.parquet").exists():
        shutil.copyfile(gazetteer, options.out / gazetteer.name)
    truth = names.select(posts["post_id"].gather(names["row"]), "start", "end", model=pl.lit(options.model))
    truth.sort("post_id", "start").write_parquet(options.out / "truth.parquet")


if __name__ == "__main__":
    main()
