# Everything between the kernel and sink.h. symbols/module.mk includes this file.
SAMPLER_SOURCES := $(wildcard sampler/*.c)
SAMPLER_ARCHIVES := $(BUILD)/obj/sampler.a $(SYMBOLS_ARCHIVE)
SAMPLER_LIBS = $(SYMBOLS_LIBS) $(call package_libs,glib-2.0) -pthread

ifeq ($(HAVE_SYMBOLS),yes)
$(BUILD)/obj/sampler/%.o: OBJECT_FLAGS += $(call package_cflags,$(SYMBOLS_PACKAGES) glib-2.0)
$(BUILD)/obj/sampler.a: $(call objects,$(filter-out %/main.c,$(SAMPLER_SOURCES)))
	rm -f $@ && $(AR) qcs $@ $^

SAMPLER_PROGRAM := $(BUILD)/lib/corering/corering-sampler
$(SAMPLER_PROGRAM): $(call objects,sampler/main.c $(TRACE_SOURCES) $(WRITE_SOURCES) \
		$(LAYOUT_SOURCES)) $(SAMPLER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(SAMPLER_LIBS) $(call package_libs,$(TRACE_PACKAGES) liburing) -o $@

all: $(SAMPLER_PROGRAM)
INSTALLED += $(call as_built,$(SAMPLER_PROGRAM))
else
TIDY_SKIP += $(SAMPLER_SOURCES)
endif
