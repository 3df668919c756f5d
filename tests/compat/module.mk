TESTS ?= tests/system tests/compat

# See README.md beside this file.
.PHONY: freeze
freeze: test-programs
	CORERING_BUILD=$(BUILD_PATH) PYTHONPATH=tests/system $(PYTHON) tests/compat/freeze.py
