"""The report's size, and the time to build it, to open it and to use each control.

    python benchmarks/report.py HOME [--picture docs/report.png]

A control's time runs from the event until the browser has drawn the next frame.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from processes import PGENT, timed

REPEATS = 5
LAYERS = "geotags", "counts", "heatmaps", "seeds", "events", "geocodes"
# Each is a control and the value to give it, or None to click it. Layers stay on, so later steps draw them all.
STEPS = [
    *((f"[data-layer={layer}]", None) for layer in LAYERS for _ in range(3 if layer in LAYERS[:4] else 2)),
    ("[data-layer=counts]", None),
    ("#confidence", "0"),
    *((f"[value={unit}]", None) for unit in ("slot", "day", "week")),
    ("#later", None),
    ("[value=all]", None),
    ("#search", "park"),
    ("#search", ""),
    ("#events tbody tr", None),
    ("#whole-city", None),
]
USE = """async (control, value) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await frame();
  const start = performance.now();
  if (value === null) control.click();
  else Object.assign(control, { value }).dispatchEvent(new Event("input"));
  await frame();
  return performance.now() - start;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--picture", type=Path, help="Also save the first screen.")
    options = parser.parse_args()
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder) / "report.html"
        print(f"Building: {timed(PGENT, 'report', '--home', options.home, '--out', file)}")
        print(f"Size: {file.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for repeat in range(REPEATS):
            with browser.new_page(viewport={"width": 1440, "height": 900}, offline=True) as page:
                start = time.perf_counter()
                page.goto(file.as_uri())
                page.wait_for_selector("body[data-ready]")
                times.setdefault("opening", []).append(1000 * (time.perf_counter() - start))
                if options.picture and not repeat:
                    page.screenshot(path=options.picture)
                for selector, value in STEPS:
                    if (control := page.locator(selector).first).count() and control.is_enabled():
                        times.setdefault(selector, []).append(control.evaluate(USE, value))
    for name, each in times.items():
        print(f"{name:<24}{statistics.median(each):7.0f} ms in the median, {max(each):5.0f} ms at most")


if __name__ == "__main__":
    main()
