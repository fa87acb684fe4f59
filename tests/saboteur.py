"""SIGNAL MARKER N ARGUMENT...: run `pgent`, and signal it after the n-th SQL statement that holds the marker."""

import os
import sys

from pgent_assets.cli import main
from pgent_assets.home.database import Connection

number, marker, countdown = int(sys.argv.pop(1)), sys.argv.pop(1), int(sys.argv.pop(1))
execute = Connection.execute


def sabotaged(self, sql, **arguments):
    global countdown
    execute(self, sql, **arguments)
    countdown -= marker in sql
    if countdown == 0 and marker in sql:
        os.kill(os.getpid(), number)


Connection.execute = sabotaged
main()
