import os
import shutil

import duckdb
import pytest
from click.testing import CliRunner

from pgent_assets.cli import pgent as command_line
from pgent_lib import synthetic


def run_pgent(*arguments):
    """Run a command in this process and return what it printed. Its failure is raised."""
    result = CliRunner().invoke(command_line, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def run_query(file, sql):
    with duckdb.connect(file, read_only=True) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        return connection.sql(sql).pl()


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
def finished(city_file, city_options, tmp_path_factory):
    """A home after one clean run. Only read it."""
    home = tmp_path_factory.mktemp("finished")
    run_pgent("run", city_file, *city_options, "--home", home)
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
        return {n: run_query(home / "warehouse.duckdb", f"FROM {n} WHERE {where} ORDER BY ALL").rows() for n in names}

    return read


@pytest.fixture(scope="session")
def public_rows():
    return lambda home: set(run_query(home / "public.duckdb", "FROM sanitized_geocodes").rows())


@pytest.fixture
def page():
    """A page in headless Chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
