"""What the user states about counts. A release publishes all of it, so none of it may come from private data."""

import datetime as dt
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pgent_lib.catalog.counts import H3, UNITS, WORLD
from pgent_lib.core.errors import PgentError
from pgent_lib.core.section import Section
from pgent_lib.counts.periods import Period
from pgent_lib.counts.topics import parse_topic
from pgent_lib.settings import Epsilon

MAX_LABELS = 50
Of = Literal["written", "mentioned", "profile"]


def _distinct_values(lists: str | Iterable[str]) -> list[str]:
    values = (value.strip() for value in (lists if isinstance(lists, str) else ",".join(map(str, lists))).split(","))
    return sorted({value.lower(): value for value in values if value}.values(), key=str.lower)


LabelValues = Annotated[list[str], BeforeValidator(_distinct_values), Field(max_length=MAX_LABELS)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Topic = Annotated[list[str], BeforeValidator(lambda lists: parse_topic(lists) if lists not in ([], ()) else [])]


class Scope(Section):
    """Who is counted, and when. Every period that overlaps the dates is counted whole."""

    period: Period = "week"
    topic: Topic = []  # noqa: RUF012
    first_day: dt.date | None = None
    last_day: dt.date | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError("the first day lies after the last day")
        return self

    @property
    def topic_text(self) -> str | None:
        return ", ".join(self.topic) or None

    @property
    def whole_days(self) -> tuple[dt.date | None, dt.date | None]:
        """The dates, widened to the ends of their periods."""
        first, last = self.first_day, self.last_day
        if self.period != "week":
            return first, last
        return first and first - dt.timedelta(first.weekday()), last and last + dt.timedelta(6 - last.weekday())

    def config(self) -> dict[str, Any]:
        """As its Dagster asset takes it."""
        return self.model_dump(mode="json", exclude_none=True)


class Query(Scope):
    """The options of `pgent counts`."""

    by: str = Field(min_length=1)
    of: Of | None = None  # None: `written` if there is a city, else `mentioned`
    name_column: str | None = None
    layer: str | None = None
    save_as: Name | None = None
    labels: str | None = None  # a file
    label_column: str | None = None
    label_values: LabelValues = []  # noqa: RUF012
    per: str | None = None

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if (self.label_column or self.label_values) and not self.labels:
            raise ValueError("a label column or label values need a file of labels too")
        return self

    @property
    def h3_resolution(self) -> str | None:
        return self.by[len(H3) :].strip() if self.by.lower().startswith(H3) else None

    @property
    def unit(self) -> str | None:
        """The built-in gazetteer's, if `by` names one in full, as `world:town`."""
        return next((unit for unit in UNITS if self.by.lower() == f"{WORLD}{unit}"), None)

    @property
    def counts_names(self) -> bool:
        return self.of in ("mentioned", "profile")

    def settled(self, *, has_city: bool, is_own_set: bool = False) -> Self:
        """With `of` stated, and a unit named in full unless the user has areas of that name."""
        by = f"{WORLD}{self.by}" if self.by.lower() in UNITS and not is_own_set else self.by
        query = self.model_copy(update={"by": by, "of": self.of or ("written" if has_city else "mentioned")})
        if query.unit and query.save_as:
            raise PgentError(f"The built-in areas keep their name. Leave out --save-as, and use --by {query.unit}.")
        return query


class ReleaseQuery(Query):
    """The options of `pgent release counts`."""

    epsilon: Epsilon = Field(ge=0.001)
    name: Name | None = None

    @model_validator(mode="after")
    def _states_label_values(self) -> Self:
        if self.labels and not self.label_values:
            raise ValueError("list the labels to publish, as --label-values A,B; those in the file are private")
        return self
