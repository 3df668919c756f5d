TOOLS := $(BUILD)/tests/system/tools

test-programs: $(TOOLS)/verify $(TOOLS)/faulty_writes.so $(TOOLS)/leaping_clock.so \
	$(TOOLS)/quotas.so $(TOOLS)/stepped_clock.so $(TOOLS)/hold_spare_rings

$(TOOLS)/verify: $(call objects,tests/system/tools/verify.c tests/out_of_memory.c $(TRACE_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,$(TRACE_PACKAGES)) -o $@

$(TOOLS)/hold_spare_rings: $(call objects,tests/system/tools/hold_spare_rings.c $(LAYOUT_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(TOOLS)/%.so: tests/system/tools/%.c
	@mkdir -p $(@D)
	$(CC) $(PREPROCESS) $(WARNINGS) -shared -fPIC $< -o $@

# make soak MINUTES=600 SEED=7
.PHONY: soak
MINUTES ?= 5
soak: all $(TOOLS)/verify $(BUILD)/tests/system/programs/stress
	CORERING_BUILD=$(BUILD_PATH) $(PYTHON) tests/system/soak.py $(MINUTES) $(SEED)
