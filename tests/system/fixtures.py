"""The fixtures that each folder of tests takes into its conftest.py."""

import pytest

pytest.register_assert_rewrite("harness")

from harness import Session  # noqa: E402


@pytest.fixture
def session(tmp_path):
    made = Session(tmp_path)
    yield made
    made.close()
