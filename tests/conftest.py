import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ANYWAY_TEST_DATA")
    if not folder:
        pytest.skip("ANYWAY_TEST_DATA is not set")
    return Path(folder).resolve()
