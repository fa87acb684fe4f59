import pytest

import pgent_lib
from pgent_lib import synthetic
from tests.sketch import make_places


@pytest.fixture(scope="package")
def settings():
    return pgent_lib.Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})


@pytest.fixture(scope="package")
def places():
    return make_places()
