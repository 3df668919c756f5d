# The build folder mirrors an installed prefix, so its programs run in place.
# Optional parts add themselves in a module.mk beside their source.

VERSION := 1.1.0
PREFIX ?= $(or $(prefix),/usr/local)
BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# compat/ stands in front of system headers, and adds what their old versions lack.
PREPROCESS := -D_GNU_SOURCE -DCORERING_VERSION='"$(VERSION)"' -I. -Ilibproducer/include -Icompat
COMPILE = $(CC) -std=gnu11 $(PREPROCESS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE)
# Clang leaves a sanitizer's symbols to the program.
NO_UNDEFINED = $(if $(findstring -fsanitize,$(CFLAGS) $(SANITIZE)),,-z defs)
# Before 2.34, glibc is several libraries.
LIBC_PARTS := -pthread -Wl,--push-state,--no-as-needed -ldl -Wl,--pop-state
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) $(NO_UNDEFINED) $(LIBC_PARTS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
have_package = $(shell pkg-config --exists $(1) 2>/dev/null && echo yes)
package_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
package_libs = $(shell pkg-config --libs $(1))
quoted = '$(subst ','\'',$(1))'

# $(call optional,FEATURE,FOUND) is FOUND, unless WITHOUT names the feature.
optional = $(if $(filter $(1),$(WITHOUT)),,$(strip $(2)))
# What is built differently without a feature depends on this file.
CONFIGURATION := $(BUILD)/obj/configuration

# Words for INSTALLED, which lists FOLDER:FILE. A built file keeps its place below the prefix.
into = $(addprefix $(1):,$(2))
as_built = $(foreach file,$(1),$(patsubst $(BUILD)/%/,%,$(dir $(file))):$(file))

BUILD_PATH := $(call quoted,$(abspath $(BUILD)))
SONAME := libcorering.so.1
LIBRARY := $(BUILD)/lib/libcorering.so
WITH_LIBRARY = -L$(BUILD)/lib -lcorering -Wl,-rpath,$(BUILD_PATH)/lib -pthread

LAYOUT_SOURCES := $(wildcard shm-layout/*.c)
PRODUCER_SOURCES := $(wildcard libproducer/*.c)
REPLAY_SOURCES := $(wildcard libtrace/replay/*.c)
TRACE_SOURCES := $(wildcard libtrace/format/*.c libtrace/read/*.c)
WRITE_SOURCES := $(wildcard libtrace/write/*.c)
CUT_SOURCES := $(wildcard libtrace/cut/*.c)
COLLECTOR_SOURCES := $(wildcard collectord/*.c collectord/*/*.c) $(WRITE_SOURCES)
CLI_SOURCES := $(wildcard cli/*.c cli/*/*.c analysis/*.c export/*.c export/*/*.c viewer/*.c) \
	$(REPLAY_SOURCES) $(CUT_SOURCES)
TRACE_PACKAGES := libzstd libxxhash
COLLECTOR_PACKAGES := $(TRACE_PACKAGES) liburing libcyaml yaml-0.1 libsystemd
CLI_PACKAGES := $(TRACE_PACKAGES) glib-2.0 jansson liburing
CLI_LIBS := -lm -pthread

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/system/programs/*.c))

INSTALLED := $(call as_built,$(BUILD)/bin/collectord $(BUILD)/bin/corering $(BUILD)/lib/$(SONAME) \
	$(LIBRARY)) $(call into,include,libproducer/include/corering.h libproducer/include/corering)

.PHONY: all test test-programs test-unit test-system lint lint-c format bench demo clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(LIBRARY) $(BUILD)/bin/collectord $(BUILD)/bin/corering $(EXAMPLES)

# A module may add to the variables above, to LEFT_OUT, TIDY_FLAGS and TIDY_SKIP, and give more
# prerequisites to all, test-programs, test, lint and bench.
include $(wildcard */module.mk */*/module.mk */*/*/module.mk)
include analysis/hosts/mpi/rules.mk
include packaging/dependencies.mk

PACKAGE_CFLAGS := $(call package_cflags,$(COLLECTOR_PACKAGES) $(CLI_PACKAGES))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(OBJECT_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/shm-layout/%.o $(BUILD)/obj/libproducer/%.o: OBJECT_FLAGS += -fPIC -fvisibility=hidden
$(foreach folder,analysis cli collectord export libtrace viewer tests/unit,$(BUILD)/obj/$(folder)/%.o): \
	OBJECT_FLAGS += $(PACKAGE_CFLAGS)

# nodelete: the kernel may still point into the library after dlclose.
# now: a signal handler must not enter the lazy binder.
$(BUILD)/lib/$(SONAME): $(call objects,$(PRODUCER_SOURCES) $(LAYOUT_SOURCES)) libproducer/exports.map \
		$(CONFIGURATION)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(SONAME),-z,nodelete,-z,now,-Bsymbolic-functions \
		-Wl,--version-script=libproducer/exports.map $(filter %.o,$^) -o $@

$(LIBRARY): $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/bin/collectord: $(call objects,$(COLLECTOR_SOURCES) $(TRACE_SOURCES) $(LAYOUT_SOURCES) \
		$(wildcard cli/options/*.c))
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,$(COLLECTOR_PACKAGES)) -o $@

$(BUILD)/bin/corering: $(call objects,$(CLI_SOURCES) $(TRACE_SOURCES) $(WRITE_SOURCES) \
		$(LAYOUT_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,$(CLI_PACKAGES)) $(CLI_LIBS) -o $@

$(EXAMPLES) $(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(WITH_LIBRARY) $(PROGRAM_LIBS) -lm -o $@

# Everything but the two main() functions, for tests to pick from.
INTERNALS := $(BUILD)/obj/internals.a
INTERNAL_LIBS = $(call package_libs,$(COLLECTOR_PACKAGES) $(CLI_PACKAGES)) $(CLI_LIBS)
$(INTERNALS): $(call objects,$(filter-out %/main.c,$(COLLECTOR_SOURCES) $(CLI_SOURCES)) \
		$(TRACE_SOURCES) $(LAYOUT_SOURCES) tests/out_of_memory.c)
	rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ $(INTERNAL_LIBS) -lcmocka -o $@

test: test-unit test-system
test-programs: all $(UNIT_TESTS) $(TEST_PROGRAMS)

test-unit: $(UNIT_TESTS)
	@for test in $^; do $$test || exit 1; done

PYTEST = CORERING_BUILD=$(BUILD_PATH) $(PYTHON) -m pytest -q -rs -p no:cacheprovider
TESTS ?= tests/system
test-system: test-programs
	$(PYTEST) -n 3 $(TESTS)

source_files = $(shell find analysis cli collectord compat examples export libproducer libread libtrace \
	python sampler shm-layout symbols tests triggers viewer \
	-name node_modules -prune -o -name '$(1)' -print)
C_FILES = $(call source_files,*.[ch]) $(call source_files,*.cpp)
TIDY_FILES := $(filter-out $(TIDY_SKIP),$(call source_files,*.c))

lint: lint-c $(TIDY_FILES:%=tidy/%)
	shellcheck $(wildcard .ci/* scripts/* packaging/*.*sh packaging/*/*.sh)
	$(PYTHON) -m flake8
	scripts/check-includes

lint-c:
	clang-format --dry-run -Werror $(C_FILES)

# The analyzer's default of 225,000 nodes a function would take a quarter of CI's time.
tidy/%: %
	@clang-tidy --quiet $< -- -std=gnu11 $(PREPROCESS) $(PACKAGE_CFLAGS) $(TIDY_FLAGS) \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=40000

format:
	clang-format -i $(C_FILES)

demo: all
	rm -rf $(BUILD)/demo-trace
	$(BUILD)/bin/corering run -o $(BUILD)/demo-trace -- $(BUILD)/examples/heat
	$(BUILD)/bin/corering print $(BUILD)/demo-trace | head -n 12
	$(BUILD)/bin/corering info $(BUILD)/demo-trace
	$(BUILD)/bin/corering report $(BUILD)/demo-trace

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
