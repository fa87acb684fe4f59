import gc
import multiprocessing
import os
import shutil
import signal
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pytest
from click.testing import CliRunner

from pgent_assets.cli import pgent as command_line
from pgent_lib import synthetic
from pgent_lib.privacy import noise
from tests.saboteur import sabotage

gc.set_threshold(2_000_000)  # as in the command, the libraries' many objects are not worth scanning often
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every child process compiles the whole source again
os.environ["PGENT_OVERPASS_URL"] = "none"  # no address, so no test can ask the public server


def run_pgent(*arguments):
    """Run a command in this process and return what it printed. Its failure is raised."""
    result = CliRunner().invoke(command_line, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@cache
def shared_database():
    """Starting a database costs fifteen times what attaching a file to one does."""
    return duckdb.connect(config={"threads": 1})


@contextmanager
def reading(file):
    with shared_database().cursor() as connection:
        name = Path(file).stem
        connection.execute(f"""ATTACH '{str(file).replace("'", "''")}' AS "{name}" (READ_ONLY)""")
        try:
            yield connection.execute(f"""USE "{name}"; SET TimeZone = 'UTC'""")
        finally:
            connection.execute(f'USE memory; DETACH "{name}"')


def run_query(file, sql):
    with reading(file) as connection:
        return connection.sql(sql).pl()


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left alone with one at the end."""
    slowest = "test_docs.py", "test_faults.py", "test_life_of_a_home.py", "test_ui.py"
    items.sort(key=lambda item: (item.path.name not in slowest, "lib" in item.path.parts[-3:]))


@pytest.fixture(autouse=True)
def own_environment():
    """Opening a Dagster instance points the environment at its home."""
    environment = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(scope="session")
def pgent():
    return run_pgent


@pytest.fixture(scope="session")
def query():
    return run_query


@pytest.fixture
def no_noise(monkeypatch):
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: list)


@pytest.fixture
def seeded_noise(monkeypatch):
    """The same law as the product's noise, which cannot be seeded, so that tests of accuracy repeat."""
    rng = np.random.default_rng(0)

    def discrete_laplace(scale):
        return lambda sums: sums + np.subtract(*rng.geometric(-np.expm1(-1 / scale), (2, len(sums))))

    monkeypatch.setattr(noise, "_discrete_laplace", discrete_laplace)


@pytest.fixture(scope="session")
def city():
    """Ten days from Monday 10 April 2017."""
    return synthetic.make_city(days=10, authors=200).drop("true_lat", "true_lon")


@pytest.fixture(scope="session")
def city_options():
    return "--timezone", synthetic.ZONE, "--bbox", ",".join(map(str, synthetic.BOX))


@pytest.fixture(scope="session")
def city_file(city, tmp_path_factory):
    file = tmp_path_factory.mktemp("input") / "city.parquet"
    city.write_parquet(file)
    return file


@pytest.fixture(scope="session")
def unreleased(city_file, city_options, tmp_path_factory):
    """A home after one clean run. Only read it."""
    home = tmp_path_factory.mktemp("unreleased")
    run_pgent("run", city_file, *city_options, "--home", home)
    return home


@pytest.fixture
def fresh(unreleased, tmp_path):
    """A copy of the unreleased home, to change."""
    return shutil.copytree(unreleased, tmp_path / "home")


@pytest.fixture(scope="session")
def finished(unreleased, tmp_path_factory):
    """A home after one clean run and a release of its posts. Only read it."""
    home = shutil.copytree(unreleased, tmp_path_factory.mktemp("finished"), dirs_exist_ok=True)
    run_pgent("release", "posts", "--home", home)
    return home


@pytest.fixture
def home(finished, tmp_path):
    """A copy of the finished home, to change."""
    return shutil.copytree(finished, tmp_path / "home")


@pytest.fixture(scope="session")
def stage_tables():
    """The deterministic warehouse tables of a home, as comparable rows."""

    def read(home, where="true"):
        names = "seeds", "clusters", "burst_keywords", "event_vectors", "matcher_models", "geocodes"
        with reading(home / "warehouse.duckdb") as connection:
            return {name: connection.sql(f"FROM {name} WHERE {where} ORDER BY ALL").pl().rows() for name in names}

    return read


@pytest.fixture(scope="session")
def released_rows():
    return lambda home: set(run_query(home / "restricted.duckdb", "FROM sanitized_geocodes").rows())


@pytest.fixture(scope="session")
def files_with():
    """The names of the files under a folder that hold a text, in their bytes or, packed, in a DuckDB table."""

    def in_tables(file, text):
        with reading(file) as connection:
            tables = connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()
            search = "FROM {} AS t WHERE contains(t::VARCHAR, $text) LIMIT 1"
            return any(connection.sql(search.format(name), params={"text": text}).fetchall() for (name,) in tables)

    return lambda folder, text: {
        file.name
        for file in folder.rglob("*")
        if file.is_file()
        and (text.encode() in file.read_bytes() or (file.suffix == ".duckdb" and in_tables(file, text)))
    }


@pytest.fixture(scope="session")
def cut_short():
    """Run a command in a child that ends as under kill -9, after the n-th SQL statement that holds a marker."""

    children = multiprocessing.get_context("forkserver")
    children.set_forkserver_preload(["dagster", "numba", "scipy.sparse", "sqlalchemy"])  # a second for each child

    def run(marker, countdown, *arguments):
        child = children.Process(target=sabotage, args=(signal.SIGKILL, marker, countdown, *arguments))
        child.start()
        child.join()
        return child.exitcode == -signal.SIGKILL

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page
