import subprocess
import sys

KERNEL = """
from pathlib import Path
from numba import njit
from helper import value
from pgent_lib.kernel_cache import drop_stale_kernels

drop_stale_kernels(Path(__file__).parent)

@njit(cache=True)
def kernel():
    return value()

print(kernel())
"""


def test_a_cached_kernel_follows_an_edit_to_its_helper(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    for value in (1, 22):
        (tmp_path / "helper.py").write_text(f"from numba import njit\nvalue = njit(lambda: {value})")
        assert int(subprocess.check_output([sys.executable, tmp_path / "kernel.py"])) == value
