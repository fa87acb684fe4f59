"""Events across slots: crowds that are unusual for their place, weekday and hour, joined into one row each."""

from pgent_lib.events.happenings.finding import find_happenings

__all__ = ["find_happenings"]
