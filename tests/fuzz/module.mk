# make fuzz [SECONDS_EACH=60] [TARGETS=ring_drain] [SEED=2]
FUZZ_TARGETS := chunk_reader ring_drain config_values config_file
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
fuzz_objects = $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(1))

$(BUILD)/fuzz/obj/%.o: %.c
	@mkdir -p $(@D)
	clang -std=gnu11 $(PREPROCESS) $(WARNINGS) $(PACKAGE_CFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/fuzz/internals.a: $(call fuzz_objects,tests/fuzz/scratch.c tests/out_of_memory.c \
		$(TRACE_SOURCES) $(LAYOUT_SOURCES) $(filter-out %/main.c,$(COLLECTOR_SOURCES)))
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_TARGETS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(call fuzz_objects,tests/fuzz/%.c) \
		$(BUILD)/fuzz/internals.a
	clang $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(call package_libs,$(COLLECTOR_PACKAGES)) -o $@

.PHONY: fuzz
fuzz: all $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%)
	tests/fuzz/run.sh $(BUILD) $(or $(SECONDS_EACH),8) $(or $(SEED),1) $(or $(TARGETS),$(FUZZ_TARGETS))

-include $(wildcard $(BUILD)/fuzz/obj/*/*.d $(BUILD)/fuzz/obj/*/*/*.d)
