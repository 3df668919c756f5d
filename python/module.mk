# The Python package. It suits any Python from 3.9 on, so it has one place below the prefix.
PYTHON_PACKAGE := $(BUILD)/lib/python3/dist-packages/corering
PYTHON_SOURCES := $(wildcard python/corering/*.py) python/corering/py.typed
PYTHON_FILES := $(PYTHON_SOURCES:python/corering/%=$(PYTHON_PACKAGE)/%) $(PYTHON_PACKAGE)/libcapsule.so

$(PYTHON_PACKAGE)/%: python/corering/%
	install -D -m 644 $< $@

# A wheel carries a prefix of its own inside the package. Python's symbols come from the interpreter.
$(call objects,python/capsule.c): OBJECT_FLAGS += -fPIC
$(PYTHON_PACKAGE)/libcapsule.so: private NO_UNDEFINED :=
$(PYTHON_PACKAGE)/libcapsule.so: $(call objects,python/capsule.c) | $(READ_LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -L$(BUILD)/lib -lcorering-read \
		-Wl,-rpath,'$$ORIGIN/prefix/lib:$$ORIGIN/../../..' -o $@

all: $(PYTHON_FILES)
INSTALLED += $(call as_built,$(PYTHON_FILES))

# If $(PYTHON) looks in another folder below the prefix, a file there leads it to the package.
PYTHON_SITE = $(shell $(PYTHON) python/site_folder.py $(call quoted,$(PREFIX)) 2>/dev/null)
install: INSTALLED += $(foreach folder,$(PYTHON_SITE),$(folder):python/corering.pth.in)

.PHONY: wheel lint-python
wheel:
	$(PYTHON) -m pip wheel --no-index --no-deps --wheel-dir $(BUILD) \
		--config-settings build=$(BUILD_PATH) .

lint: lint-python
lint-python:
	$(PYTHON) -m mypy --config-file pyproject.toml --cache-dir $(BUILD)/mypy \
		python/corering $(wildcard python/*.py)
