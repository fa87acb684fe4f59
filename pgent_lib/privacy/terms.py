"""The terms of what was released, in plain words. The released files, the sheet and `pgent status` all quote them.

They follow from the ledger's list of releases and its limits, and never from what anybody was charged.
"""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pgent_lib.catalog.table import MICRO

# `author` is the public file's guarantee. `period` is that of the counts and maps of versions 0.1.0 and 0.2.0.
Guarantee = Literal["author", "contributor", "slot", "period"]
_WITHOUT_GEOTAGS = "an author: all that they wrote without a geotag, and the history used to place them"
PROTECTS: dict[Guarantee, str] = {
    "author": "an author: whether they posted, and all their posts and geotags",
    "contributor": "a contributor: whether they took part, and all their readings",
    "slot": _WITHOUT_GEOTAGS,
    "period": _WITHOUT_GEOTAGS,
}
PROTECTS_A_POST = "a post, and not a person"
_OF_A_POST = (
    "Some posts had no author id, and each of those counted as its own author. For them the guarantee covers a post "
    "and not a person: someone who wrote n of them may lose n times the epsilon."
)
POSTS = "A noisy place for each post without a geotag"
LABELS = (
    "The guarantee holds only if each label comes from its author's own posts, by rules or a model that were not "
    "fitted to other authors of this archive."
)
NOT_THERE = {
    "mentioned": "It counts the places that posts name, and does not say where anybody was or lives.",
    "profile": "It counts the homes that authors claim in their profiles, and does not say where anybody was.",
}
_PREVIEW = (
    "The researcher saw an exact preview before each release and could decline it. Unattended, a release is declined "
    "if it looks like a mistake, as when nobody mentions its topic, or if too few authors give a default. That "
    "decision lies outside the guarantee."
)
_GIVEN = (
    "Who posted when, every place tag, and the whole of each post that has an exact point or a venue tag count as "
    "public, and are not hidden. Given those, whatever else an author wrote, the probability of anything released "
    "changes by at most a factor e^epsilon for each {period} in which the author is released."
)


class Disclosure(NamedTuple):
    """A row of the ledger's `disclosures`."""

    released_at: dt.datetime | None
    subject: str
    file: str
    first_slot: dt.datetime
    last_slot: dt.datetime
    periods: int
    cost: int
    guarantee: Guarantee
    inputs: str | None
    protects: str = ""


class Terms(NamedTuple):
    releases: Sequence[Disclosure]
    # The highest limits under which anything was released.
    public_budget: float
    weekly_budget: float
    draws_per_author: int

    @property
    def public_epsilon(self) -> float:
        return sum(release.cost for release in self._under("author")) / MICRO

    def most_loss(self, guarantee: Guarantee | None = None) -> float:
        """The most that all releases, or all of one kind, may cost one person."""
        if guarantee is None:
            return sum(map(self.most_loss, PROTECTS))
        releases = self._under(guarantee)
        if guarantee == "author" or not releases:
            return sum(release.cost for release in releases) / MICRO
        if guarantee == "slot" and all(release.released_at for release in releases):  # version 0.1.0 had no such limit
            return self.draws_per_author * max(release.cost for release in releases) / MICRO
        span = max(release.last_slot for release in releases) - min(release.first_slot for release in releases)
        weeks = span.days // 7 + 2
        return min(sum(release.cost * release.periods for release in releases) / MICRO, weeks * self.weekly_budget)

    def covers_only_posts(self, guarantee: Guarantee) -> bool:
        """Whether a release of this kind was made while some posts had no author."""
        return any(release.protects == PROTECTS_A_POST for release in self._under(guarantee))

    def protection(self) -> list[str]:
        """Who is protected in the public file, by how much in all, and which inputs count as public."""
        statements = []
        if self._under("author"):
            statements += [
                f"{_OF_A_POST if self.covers_only_posts('author') else 'Every author is protected.'} "
                "Given the public inputs, adding or removing one author's stored posts, "
                "geotags included, changes the probability of anything in a release of counts, crowd maps or topic "
                "maps by at most a factor e^epsilon, however many periods it has.",
                f"The epsilons of these releases add up to {self.public_epsilon:g} in all, the same for everybody. "
                f"Their limit, the public budget, is {self.public_budget:g}.",
                "The public inputs, which are not hidden, are the box or region, the time zone, any points listed as "
                "town tags or venues, the areas, the dates, the topic, the label values, the gazetteer and the "
                "built-in weights.",
                *dict.fromkeys(f"{release.subject}. {release.inputs}" for release in self._under("author")),
            ]
        if self._under("contributor"):
            statements.append(
                "Maps of sensor readings have other terms. Each protects adding or removing one contributor at its own "
                f"epsilon, under a weekly budget of {self.weekly_budget:g}. The terms allow a contributor to lose at "
                f"most {self.most_loss('contributor'):g} over all of them."
            )
        if old := [release.subject for release in self._under("period") if release.file == "public"]:
            statements.append(
                f"Maps that an earlier version released keep their weaker terms: {'; '.join(dict.fromkeys(old))}. "
                f"{_GIVEN.format(period='period')} So they can show a geotag, and their losses add up over periods, "
                f"under a weekly budget of {self.weekly_budget:g}. They have no sensitivity in the table heatmaps."
            )
        return statements

    def of_public_file(self) -> list[str]:
        return [
            "This file names no post and no person. It holds noisy sums and the terms on which they were drawn.",
            *self.protection(),
            "Every number has noise, also where nobody was. Read it beside its standard error. The places of most "
            "posts are estimates, whose own error is not in that standard error.",
            _PREVIEW,
        ]

    def restrictions(self) -> list[str]:
        """Who may see the restricted file, and whom it protects by how much."""
        statements = ["Do not publish the restricted file. It is for people under a data agreement."]
        if self._under("slot"):
            statements += [_OF_A_POST] * self.covers_only_posts("slot")
            statements += [
                f"A post id leads to the post and its author. {_GIVEN.format(period='slot')} No one is charged more "
                f"than {self.weekly_budget:g} in a week. Since version 0.2.0, no author gets more than "
                f"{self.draws_per_author} draws.",
                "Each row of sanitized_geocodes is a random draw: the estimated place with the slot's "
                "keep_probability, otherwise another outcome of the slot's menu. At epsilon 5 that is nine times in "
                "ten, so a row is evidence of where its author was, and a few rows can show where they often are. A "
                "menu place is crowded, but it can lie near a home.",
            ]
        if any(release.file != "public" for release in self._under("period")):
            statements.append(
                "The tables whose names start with withdrawn hold the counts that version 0.2.0 released. They can "
                "show single geotags, and an author's losses in them add up over all periods."
            )
        return statements

    def of_restricted_file(self) -> list[str]:
        return [
            *self.restrictions(),
            "Counting the rows of sanitized_geocodes misleads, since noise adds to every place and budgets run out. "
            "Use scaled_authors in place_counts. Where few authors were released, that view gives their draws away.",
            _PREVIEW,
        ]

    def _under(self, guarantee: Guarantee) -> list[Disclosure]:
        return [release for release in self.releases if release.guarantee == guarantee]


def belief_after(epsilon: float, before: float) -> str:
    """The surest that a release of this epsilon can make someone who believed a fact with probability `before`."""
    after = 1 / (1 + (1 - before) / before * math.exp(-epsilon))
    return "over 99.9%" if after > 0.999 else f"{after:.1%}"
