TESTS ?= tests/system tests/compat

# See README.md beside this file.
.PHONY: freeze
freeze: all $(addprefix $(BUILD)/tests/system/programs/,every_call script scripted)
	CORERING_BUILD=$(BUILD_PATH) PYTHONPATH=tests/system $(PYTHON) tests/compat/freeze.py \
		$(if $(ANEW),--anew)
