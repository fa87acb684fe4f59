import pytest

import pgent_lib
from pgent_lib import synthetic


@pytest.fixture(scope="package")
def settings():
    return pgent_lib.Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})


@pytest.fixture(scope="package")
def places():
    return synthetic.make_places()
