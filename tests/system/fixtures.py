"""The fixtures that each folder of tests takes into its conftest.py."""

import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Session  # noqa: E402

# A shell's `&` and nohup start us with these ignored, and every child would inherit that. A
# handler is not inherited, so this process goes on ignoring them and its children do not.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def session(tmp_path):
    made = Session(tmp_path)
    yield made
    made.close()
