"""The kinds of evidence, one to a file. To add one, list it here and fit the weights again with `pgent train`."""

from pgent_lib.matching.ranker.evidence import (
    author_history,
    crowd,
    events,
    kind,
    landmarks,
    mentions,
    own_posts,
    words,
)

KINDS: tuple[type[kind.Evidence], ...] = (
    words.Words,
    author_history.AuthorHistory,
    events.MatchedEvents,
    landmarks.Landmarks,
    mentions.Mentions,
    own_posts.OwnPosts,
    crowd.Crowd,
)
