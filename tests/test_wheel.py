import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_both_packages(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = (path for package in ("pgent_lib", "pgent_assets") for path in (ROOT / package).rglob("*.*"))
    sources = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert {"pgent_lib/matching/ranker/weights.npz", "pgent_lib/report/templates/page.html"} < sources
    assert sources < set(zipfile.ZipFile(wheel).namelist())
