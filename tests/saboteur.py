"""SIGNAL MARKER N ARGUMENT...: run `pgent`, and signal it after the n-th SQL statement that holds the marker."""

import os
import sys

from pgent_assets.cli import main
from pgent_assets.home.database import Connection


def sabotage(number, marker, countdown, *arguments):
    execute, left = Connection.execute, int(countdown)

    def sabotaged(self, sql, **parameters):
        nonlocal left
        execute(self, sql, **parameters)
        left -= marker in sql
        if left == 0 and marker in sql:
            os.kill(os.getpid(), int(number))

    Connection.execute, sys.argv = sabotaged, ["pgent", *map(str, arguments)]
    main()


if __name__ == "__main__":
    sabotage(*sys.argv[1:])
