BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/programs/*.c))
BENCH_PREFIX = $(abspath $(BUILD))/bench-prefix

# Benchmarks use the installed product, as users do.
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) -L$(BUILD)/lib -lcorering -Wl,-rpath,$(BENCH_PREFIX)/lib -pthread \
		$(PROGRAM_LIBS) -lm -o $@

# A loop of two cycles takes four if it happens to cross a cache line, whoever's it is.
$(BUILD)/obj/tests/bench/%_loop.o: OBJECT_FLAGS += -falign-loops=64

.PHONY: bench-programs
bench-programs: all $(BENCH_PROGRAMS) $(addprefix $(BUILD)/tests/system/programs/,script early)

# make bench ONLY="core report" runs bench_core.py and bench_report.py alone.
bench: bench-programs
	$(MAKE) -s install PREFIX=$(BENCH_PREFIX) DESTDIR=
	CORERING_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/run.py $(ONLY)

BENCH_PEERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/peers/*_loop.c))
bench-programs: $(BENCH_PEERS)
$(BENCH_PEERS): $(BUILD)/tests/bench/peers/%_loop: $(BUILD)/obj/tests/bench/peers/%_loop.o
	@mkdir -p $(@D)
	$(LINK) $^ $(PEER_LIBS_$*) -pthread -o $@
PEER_LIBS_lttng = $(call package_libs,lttng-ust)
PEER_LIBS_otf2 = $(call package_libs,otf2)
PEER_LIBS_otf := -lopen-trace-format
PEER_LIBS_litl := -llitl
PEER_LIBS_fxt := -l:libfxt.so.2

BARECTF := $(BUILD)/tests/bench/peers/barectf
$(BARECTF)/barectf.o: tests/bench/peers/barectf.yaml
	@mkdir -p $(@D)
	barectf generate -c $(@D) -H $(@D) -m $(@D) $<
	$(CC) $(CFLAGS) -c $(@D)/barectf.c -o $@
$(BARECTF)_loop $(call objects,tests/bench/peers/barectf_loop.c): $(BARECTF)/barectf.o
$(call objects,tests/bench/peers/barectf_loop.c): OBJECT_FLAGS += -isystem $(BARECTF)
TIDY_SKIP += tests/bench/peers/barectf_loop.c

BENCH_RINGS := $(BUILD)/tests/bench/rings
bench-programs: $(BENCH_RINGS)/full_rings
$(BENCH_RINGS)/full_rings: $(call objects,$(addprefix tests/bench/rings/,full_rings.c workload.c) \
		$(LAYOUT_SOURCES)) | $(BENCH_RINGS)/many_cores.so
	$(LINK) $^ -o $@
$(BENCH_RINGS)/many_cores.so: tests/bench/rings/many_cores.c tests/bench/rings/workload.h
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $< -o $@
