from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and R's results beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs ../shared, whose data is not distributed with iwls")
    return folder
