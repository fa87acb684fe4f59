"""The exception for errors that are shown to users."""


class PgentError(Exception):
    """A failure that the user can mend. The message names the cause and the remedy.

    Messages reach terminals and Dagster's logs, so they never quote post text, an author id or a position.
    """
