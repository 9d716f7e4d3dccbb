from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that lie beside the checkout and may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder
