"""What each released file says of itself."""

POSTS = "A noisy place for each post without a geotag"
# The protected units.
AUTHOR = "an author: all that they wrote without a geotag, and the history used to place them"
CONTRIBUTOR = "a contributor: whether they took part, and all their readings"

_GIVEN = (
    "Who posted when, every place tag, and the whole of each post that has an exact point or a venue tag count as "
    "public. Given those, whatever else an author wrote and whichever history was used to place them, the probability "
    "of anything in this file changes by at most a factor e^epsilon for each {period} in which the author is released. "
    "No one is charged more than weekly_budget, in the table meta, for any week. Losses add up over weeks."
)
_PREVIEW = (
    "The researcher saw an exact preview before each release and could decline it. That decision lies outside the "
    "guarantee."
)

PUBLIC = (
    "This file names no post and no person. It holds noisy sums and the terms on which they were drawn.",
    _GIVEN.format(period="period"),
    "A map of sensor readings gives the same bound for adding or removing a contributor.",
    "Every number has noise, also where nobody was, and can be negative. Read it beside its standard error. The places "
    "of most posts are estimates, whose own error is not in that standard error.",
    _PREVIEW,
)

RESTRICTED = (
    "Do not publish this file. It is for people under a data agreement: a post id leads to the post and its author.",
    _GIVEN.format(period="slot"),
    "Each row of sanitized_geocodes is a random draw: the estimated place with the slot's keep_probability, otherwise "
    "another outcome of the slot's menu. At epsilon 5 that is nine times in ten, so a row is evidence of where its "
    "author was, and a few rows can show where they often are. A menu place is crowded, but it can lie near a home.",
    "Since version 0.2.0, no author gets more draws than draws_per_author, in the table meta.",
    "Counting the rows of sanitized_geocodes misleads, since noise adds to every place and budgets run out. Use "
    "scaled_authors in place_counts. Where few authors were released, that view gives their draws away.",
    _PREVIEW,
)
