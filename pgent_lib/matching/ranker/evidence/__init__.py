"""The kinds of evidence, one to a file. To add one, list it here and fit the weights again with `pgent train`."""

from pgent_lib.matching.ranker.evidence import (
    author_history,
    crowd,
    density,
    district_tag,
    events,
    haunts,
    kind,
    landmarks,
    mentions,
    own_posts,
    place_names,
    profile,
    words,
)

KINDS: tuple[type[kind.Evidence], ...] = (
    place_names.PlaceNames,
    district_tag.DistrictTag,
    words.Words,
    author_history.AuthorHistory,
    events.MatchedEvents,
    landmarks.Landmarks,
    mentions.Mentions,
    own_posts.OwnPosts,
    haunts.Haunts,
    profile.Profile,
    crowd.Crowd,
    density.PlaceDensity,
)
