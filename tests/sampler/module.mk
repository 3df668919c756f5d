ifeq ($(HAVE_SYMBOLS),yes)
SAMPLER_TEST_TOOLS := $(BUILD)/tests/sampler/facts $(BUILD)/tests/sampler/joined
test-programs: $(SAMPLER_TEST_TOOLS)

$(BUILD)/obj/tests/sampler/%.o: OBJECT_FLAGS += $(PACKAGE_CFLAGS)
$(SAMPLER_TEST_TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o \
		$(call objects,$(TRACE_SOURCES) $(WRITE_SOURCES) $(LAYOUT_SOURCES) tests/out_of_memory.c) \
		$(SAMPLER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(SAMPLER_LIBS) $(call package_libs,$(TRACE_PACKAGES) liburing) -o $@
endif
