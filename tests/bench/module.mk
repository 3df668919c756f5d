BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/programs/*.c))
BENCH_PREFIX = $(abspath $(BUILD))/bench-prefix

# Benchmarks use the installed product, as users do.
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) -L$(BUILD)/lib -lcorering -Wl,-rpath,$(BENCH_PREFIX)/lib -pthread \
		$(PROGRAM_LIBS) -lm -o $@

.PHONY: bench-programs
bench-programs: all $(BENCH_PROGRAMS) $(BUILD)/tests/system/programs/script

# make bench ONLY="core report" runs bench_core.py and bench_report.py alone.
bench: bench-programs
	$(MAKE) -s install PREFIX=$(BENCH_PREFIX) DESTDIR=
	CORERING_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/run.py $(ONLY)

bench-programs: $(BUILD)/tests/bench/peers/lttng_loop
$(BUILD)/tests/bench/peers/lttng_loop: $(BUILD)/obj/tests/bench/peers/lttng_loop.o
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,lttng-ust) -pthread -o $@

BENCH_RINGS := $(BUILD)/tests/bench/rings
bench-programs: $(BENCH_RINGS)/full_rings
$(BENCH_RINGS)/full_rings: $(call objects,$(addprefix tests/bench/rings/,full_rings.c workload.c) \
		$(LAYOUT_SOURCES)) | $(BENCH_RINGS)/many_cores.so
	$(LINK) $^ -o $@
$(BENCH_RINGS)/many_cores.so: tests/bench/rings/many_cores.c tests/bench/rings/workload.h
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $< -o $@
