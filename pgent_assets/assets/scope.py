"""The configuration that counts and maps share."""

import dagster as dg
from pydantic import Field


class ScopeConfig(dg.Config):
    topic: list[str] = Field([], description="Count only the authors who mention one of these, such as flood*.")
    first_day: str | None = Field(None, description="First local date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")
