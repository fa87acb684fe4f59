import functools
import re
import shutil
from contextlib import ExitStack

import pytest

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.views.reporting import private_content
from pgent_lib import synthetic
from pgent_lib.report.page import render

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True},
}


class Reader:
    """Someone with a report open, who clicks on a desktop and taps on a phone."""

    def __init__(self, page, by_touch):
        self.page, self.by_touch = page, by_touch

    def press(self, selector, **where):
        control = self.page.locator(selector).first
        (control.tap if self.by_touch else control.click)(force=True, **where)  # nothing here is animated

    def drag(self, selector, start, end, fingers=1):
        """Between two points, given as shares of the element's width and height."""
        self.page.locator(selector).scroll_into_view_if_needed()
        box = self.page.locator(selector).bounding_box()
        start, end = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
        path = [
            {"x": start[0] + (end[0] - start[0]) * n / 3, "y": start[1] + (end[1] - start[1]) * n / 3} for n in range(4)
        ]
        if self.by_touch:
            finger = self.page.context.new_cdp_session(self.page)
            for kind, points in (("Start", path[:1]), *(("Move", [point]) for point in path[1:]), ("End", [])):
                touches = [{"id": n, "x": at["x"], "y": at["y"] + 60 * n} for at in points for n in range(fingers)]
                finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
                self.page.wait_for_timeout(100)  # a quicker swipe is a fling, which swallows the next tap
        else:
            self.page.mouse.move(*start)
            self.page.mouse.down()
            self.page.mouse.move(*end, steps=3)
            self.page.mouse.up()

    def text(self, selector):
        return " ".join(self.page.locator(selector).first.text_content().split())

    def numbers(self, selector):
        return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", self.text(selector))]

    def rows(self, table):
        """Each row as the texts of its cells' parts, such as a figure and its interval."""
        cells = """rows => rows.map(row => [...row.cells].flatMap(cell => [...cell.childNodes])
            .map(part => part.textContent).filter(Boolean))"""
        return self.page.locator(f"{table} tbody tr").evaluate_all(cells)

    def ask(self, module, expression):
        """Evaluate JavaScript on one of the page's modules, which it knows as `m`."""
        return self.page.evaluate(f"import('{module}').then((m) => {expression})")

    def marks(self, kind):
        return self.ask("marks", f"m.drawn.filter((mark) => mark.kind === '{kind}').map(({{event, ...mark}}) => mark)")

    def look_at(self, lat, lon, zoom):
        self.ask("map", f"void m.map.setView([{lat}, {lon}], {zoom}, {{animate: false}})")

    def centre(self):
        return self.ask("map", "[m.map.getCenter().lat, m.map.getCenter().lng]")

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > screen.width")


@pytest.fixture(scope="module")
def screens(browser):
    """A module's pages share one browser context for each screen, in which they open quicker."""
    return functools.cache(lambda screen: browser.new_context(**SCREENS[screen], offline=True))


@pytest.fixture
def read(screens):
    """Opens a report offline. The test fails on any console error, dialog or request for something else."""
    faults = []

    def open_report(file, screen="desktop"):
        page = pages.enter_context(screens(screen).new_page())
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((file.as_uri(), "data:")) or faults.append(sent.url))
        page.goto(file.as_uri())
        assert not faults
        page.wait_for_selector("body[data-ready]", state="attached")
        return Reader(page, screen == "phone")

    with ExitStack() as pages:
        yield open_report
    assert not faults


@pytest.fixture(scope="session")
def studied(pgent, city_file, city_options, tmp_path_factory):
    """A home with a gazetteer, an evaluation, counts, each kind of release and both reports. Only read it."""
    folder = tmp_path_factory.mktemp("studied")
    places, districts = synthetic.write_gazetteer(folder / "p.geojson"), synthetic.write_districts(folder / "d.geojson")
    for command in (
        ("run", city_file, "--places", places, *city_options),
        ("evaluate",),
        ("counts", "--by", districts, "--period", "day", "--out", folder / "counts.csv"),
        ("release", "counts", "--by", districts, "--period", "day", "--epsilon", 8, "--name", "daily"),
        ("heatmap", "crowd", "--period", "week", "--epsilon", 2),
        ("release", "posts"),
        ("report",),
        ("report", "--public"),
    ):
        pgent(*command, "--home", folder / "home")
    return folder / "home"


@pytest.fixture(scope="session")
def write_page():
    """Writes a home's private page without a run of Dagster."""

    def write(home):
        with open_store(Home(home), read_only=True) as store:
            (home / "report.html").write_text(render(private_content(store)), encoding="utf-8")
        return home / "report.html"

    return write


@pytest.fixture
def copied(studied, tmp_path):
    return shutil.copytree(studied, tmp_path / "home")
