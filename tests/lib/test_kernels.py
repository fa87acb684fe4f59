import importlib
import sys
import weakref

import numpy as np
import pyarrow as pa
import pytest

from pgent_lib.core.kernels import series_of

KERNEL = """
import far.constants as constants
from far.helpers import value
from pgent_lib.core.kernels import lean_kernel

@lean_kernel
def answer(pair):
    return value() + constants.OFFSET + pair.hundreds
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write a package and import it afresh. Return its kernel's result, and whether that came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "far").mkdir()

    def call(value=1, offset=10, fields="hundreds other", home="pairs", cache="cache"):
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / cache))
        sources = {
            "main": KERNEL,
            "helpers": f"from pgent_lib.core.kernels import helper\nvalue = helper(lambda: {value})",
            "constants": f"OFFSET = {offset}",
            home: f"from collections import namedtuple\nPair = namedtuple('Pair', {fields!r})",
        }
        for file in tmp_path.glob("far/*.py"):
            file.unlink()
        for name, source in sources.items():
            (tmp_path / f"far/{name}.py").write_text(source)
        importlib.invalidate_caches()
        answer, pair = importlib.import_module("far.main").answer, importlib.import_module(f"far.{home}").Pair
        result = answer(pair(0, 100))
        for name in ("far", *(f"far.{name}" for name in sources)):
            del sys.modules[name]
        return result, any(answer.stats.cache_hits.values())

    return call


def test_a_kernel_is_reused_until_a_helper_constant_or_tuple_in_another_file_changes(run):
    assert run() == (11, False)
    assert run() == (11, True)
    assert run(value=2) == (12, False)
    assert run(offset=20) == (21, False)
    assert run(fields="other hundreds") == (111, False)
    assert run(home="moved") == (11, False)


def test_kernels_run_where_nothing_can_be_written(run):
    assert run(cache="far/main.py/not a folder") == (11, False)


def test_a_series_from_a_kernels_output_does_not_hold_on_to_numpys_memory():
    values = np.arange(9.0)
    alive, lists = weakref.ref(values), series_of(pa.LargeListArray.from_arrays([0, 4, 9], values))
    del values
    assert alive() is None and lists.list.sum().to_list() == [6, 30]
