ifeq ($(HAVE_SYMBOLS),yes)
SAMPLER_JOINED := $(BUILD)/tests/sampler/joined
test-programs: $(SAMPLER_JOINED)

$(BUILD)/obj/tests/sampler/%.o: OBJECT_FLAGS += $(PACKAGE_CFLAGS)
$(SAMPLER_FACTS) $(SAMPLER_JOINED): $(call objects,$(TRACE_SOURCES) tests/out_of_memory.c)
$(SAMPLER_FACTS): $(call objects,$(WRITE_SOURCES))
$(SAMPLER_FACTS): SAMPLER_LIBS += $(call package_libs,$(TRACE_PACKAGES) liburing)

$(SAMPLER_JOINED): $(call objects,tests/sampler/joined.c)
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,$(TRACE_PACKAGES)) -o $@
endif
