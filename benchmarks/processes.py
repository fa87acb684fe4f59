"""Running and timing a command, for the other benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PGENT = Path(sys.executable).with_name("pgent")


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:7.2f} s {self.cpu_s:7.1f} s CPU {self.peak_mb:6.0f} MB"


def timed(*command: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
