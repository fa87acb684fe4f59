import json
import os
import subprocess
import sys
from pathlib import Path


def test_damaged_files_end_in_rows_or_a_message(tmp_path):
    script = Path(__file__).with_name("fuzz.py")
    environment = os.environ | {"PYTHONPATH": str(script.parents[3])}
    done = subprocess.run([sys.executable, script, "0", "40"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    assert min(json.loads(done.stdout)[outcome] for outcome in ("rows", "message")) >= 5
