"""What a crowd's authors say that the city seldom does."""

import numpy as np
import polars as pl

from pgent_lib.events.phrases import find_phrases
from pgent_lib.events.summary import heaviest_keywords
from pgent_lib.events.terms import find_mentions
from pgent_lib.text.tokens import MENTION, tokenize

LEAST_RATIO = 4  # how much commoner a keyword is in its event than in the city
IS_TELLING = (pl.col("ratio") >= LEAST_RATIO) | (pl.col("posts") == pl.col("uses"))


class Wording:
    """The terms of the posts that have an `episode`, each with its `uses` in the whole archive."""

    def __init__(self, members: pl.DataFrame, sample: pl.Series, step: int, posts_in_all: int) -> None:
        """`sample` holds one in `step` of the other posts' texts."""
        self._phrases = phrases = find_phrases(members["text"])
        entries = np.flatnonzero(phrases.tokens.kinds[phrases.first] != MENTION)  # a handle names a person
        terms = pl.DataFrame({"entry": entries, "post": phrases.row[entries], "term": phrases.term[entries]})
        terms = terms.with_columns(length=phrases.length[entries]).unique(["post", "term"], keep="first")
        terms = terms.hstack(members.select("episode", "author")[terms["post"]])

        uses = terms["term"].value_counts(name="uses")
        mentions = find_mentions(tokenize(sample), np.arange(len(sample)), uses["term"].to_numpy())
        uses = uses.with_columns(pl.col("uses") + step * np.bincount(mentions.terms, minlength=len(uses)))
        self._terms, self._posts = terms.join(uses, on="term"), posts_in_all

    def kindred(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs of `episode` and `other` that share a term which is mostly theirs, such as a festival's name.

        A venue's name is not, because its other nights use it too.
        """
        used = self._terms.group_by("episode", "term", "uses").agg(posts=pl.len(), authors=pl.col("author").n_unique())
        used = used.filter(pl.col("authors") >= 2)
        both = pairs.join(used, on="episode").join(used, left_on=["other", "term"], right_on=["episode", "term"])
        return both.filter(2 * (pl.col("posts") + pl.col("posts_right")) >= pl.col("uses")).select(pairs.columns)

    def said(self, episodes: pl.DataFrame) -> pl.DataFrame:
        """The terms that two `authors` of an `event` share, with the `ratio` of their frequency to the city's."""
        return (
            self._terms.join(episodes.select("episode", "event"), on="episode")
            .with_columns(event_posts=pl.col("post").n_unique().over("event"))
            .group_by("event", "term", "uses", "event_posts")
            .agg(
                pl.col("entry").sort_by(-pl.col("length"), "entry").first(),  # "food truck" rather than #foodtruck
                posts=pl.len(),
                authors=pl.col("author").n_unique(),
            )
            .filter(pl.col("authors") >= 2)
            .with_columns(ratio=pl.col("posts") / pl.col("event_posts") / (pl.col("uses") / self._posts))
        )

    def keywords(self, said: pl.DataFrame) -> pl.DataFrame:
        """`event` and `keywords`."""
        telling = said.filter(IS_TELLING).with_columns(weight=pl.col("authors") * pl.col("ratio").log1p())
        return heaviest_keywords(
            telling.with_columns(keyword=self._phrases.spell(telling["entry"].to_numpy())), ["event"]
        )
