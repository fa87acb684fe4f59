"""Settings of the release."""

from pydantic import Field

from pgent_lib.section import Section


class PrivacySettings(Section):
    """The differentially private release. A change never alters what is already released."""

    epsilon: float = Field(5, gt=0, le=20, description="Privacy loss for each author and released slot.")
