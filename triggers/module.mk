# corering-triggers, which collectord starts if its config names a trigger.
TRIGGERS_PROGRAM := $(BUILD)/lib/corering/corering-triggers

$(BUILD)/obj/triggers/%.o: OBJECT_FLAGS += $(PACKAGE_CFLAGS)
$(TRIGGERS_PROGRAM): $(call objects,$(wildcard triggers/*.c analysis/*.c analysis/hosts/*.c) $(CUT_SOURCES) \
		$(REPLAY_SOURCES) $(TRACE_SOURCES) $(WRITE_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,$(TRACE_PACKAGES) glib-2.0 jansson liburing) -lm -o $@

all: $(TRIGGERS_PROGRAM)
INSTALLED += $(call as_built,$(TRIGGERS_PROGRAM))
