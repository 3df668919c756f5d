"""These tests need a browser or Prometheus, so CI runs them and `make test` does not."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

from fixtures import session  # noqa: E402, F401
