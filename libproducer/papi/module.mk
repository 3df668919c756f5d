# Only PAPI's header is needed here: the library is loaded at run time.
PAPI_CFLAGS := $(call package_cflags,papi)
PAPI_SOURCES := $(addprefix libproducer/papi/,aside.c counter_set.c descriptors.c kernel.c library.c)
PAPI_PROBE := $(BUILD)/lib/corering/probe-counters
PAPI_TEST_SOURCES := tests/system/programs/counted.c tests/bench/programs/counted_spans.c

ifeq ($(call optional,papi,$(call have_package,papi)),yes)
PRODUCER_SOURCES += $(PAPI_SOURCES)
TIDY_FLAGS += $(PAPI_CFLAGS)
$(BUILD)/obj/libproducer/papi/%.o $(call objects,$(PAPI_TEST_SOURCES)): OBJECT_FLAGS += $(PAPI_CFLAGS)
$(BUILD)/tests/system/programs/counted: PROGRAM_LIBS += $(shell pkg-config --libs-only-L papi) -lsde

all: $(PAPI_PROBE)
$(PAPI_PROBE): $(call objects,$(addprefix libproducer/papi/,probe.c kernel.c library.c))
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

INSTALLED += $(call as_built,$(PAPI_PROBE))
else
LEFT_OUT += papi
PRODUCER_SOURCES += libproducer/papi/absent.c
TEST_PROGRAMS := $(filter-out %/programs/counted,$(TEST_PROGRAMS))
TIDY_SKIP += $(PAPI_SOURCES) $(PAPI_TEST_SOURCES) libproducer/papi/probe.c
endif
