"""Turn any exception into a message that is safe to print and to log."""

import re
import sqlite3
import traceback

import duckdb

from pgent_lib.core.errors import PgentError

_DISK_FULL = re.compile("No space left|disk is full|Disk quota|File too large|disk I/O error")


def is_interruption(error: BaseException) -> bool:
    """Whether it is Ctrl-C, which DuckDB turns into an ordinary error."""
    return (
        isinstance(error, duckdb.InterruptException)
        or isinstance(error.__cause__ or error.__context__, KeyboardInterrupt)
        or str(error) == "Query interrupted"
    )


def safe_message(error: BaseException) -> str:
    """Describe an error without quoting data, as the messages of libraries often do."""
    if isinstance(error, PgentError):
        return str(error)
    if is_interruption(error):
        return "The run was interrupted. Finished work is kept; run it again to go on."
    if _DISK_FULL.search(str(error)):
        return "The disk is full. Finished work is kept: free some space and run the command again."
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
        return "Out of memory. Lower compute.batch_posts, or raise compute.duckdb_memory_mb if the machine has room."
    if isinstance(error, OSError | duckdb.IOException | sqlite3.OperationalError):
        return f"A file could not be read or written: {error}"
    where = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} at {where.filename}:{where.lineno}. Its message is withheld because it may "
        "quote private data; set PGENT_DEBUG=1 to see it."
    )
