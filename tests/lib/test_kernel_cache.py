import os
import subprocess
import sys

KERNEL = """
import far.constants as constants
from far.helpers import Pair, value
from pgent_lib.core.kernels import kernel

@kernel
def answer(pair):
    return value() + constants.OFFSET + pair.hundreds

print(answer(Pair(0, 100)), sum(answer.stats.cache_hits.values()))
"""


def run(folder, value, offset, cache, fields="hundreds other"):
    (folder / "far").mkdir(exist_ok=True)
    (folder / "far/helpers.py").write_text(
        f"from pgent_lib.core.kernels import helper\nvalue = helper(lambda: {value})\n"
        f"from collections import namedtuple\nPair = namedtuple('Pair', {fields!r})"
    )
    (folder / "far/constants.py").write_text(f"OFFSET = {offset}")
    (folder / "main.py").write_text(KERNEL)
    command = [sys.executable, "-B", folder / "main.py"]
    return subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(cache)}, text=True).split()


def test_a_kernel_is_reused_until_a_helper_constant_or_tuple_in_another_folder_changes(tmp_path):
    cache = tmp_path / "cache"
    assert run(tmp_path, 1, 10, cache) == ["11", "0"]
    assert run(tmp_path, 1, 10, cache) == ["11", "1"]
    assert run(tmp_path, 2, 10, cache) == ["12", "0"]
    assert run(tmp_path, 2, 20, cache) == ["22", "0"]
    assert run(tmp_path, 2, 20, cache, "other hundreds") == ["122", "0"]


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    assert run(tmp_path, 1, 10, tmp_path / "main.py" / "not a folder") == ["11", "0"]
