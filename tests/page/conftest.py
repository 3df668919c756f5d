"""These tests need a browser or Prometheus, so CI runs them and `make test` does not."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

import pytest  # noqa: E402
from harness import Session  # noqa: E402


@pytest.fixture
def session(tmp_path):
    made = Session(tmp_path)
    yield made
    made.close()
