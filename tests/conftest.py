import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("MMHANDFISH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """Third-party sample data, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("no sample data: set MMHANDFISH_TEST_DATA")
    return REAL_DATA


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA GPU")
