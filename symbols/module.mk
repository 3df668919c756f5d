# Names and unwind rules for code: an archive for the sampler, and corering-symbols for collectord.
SYMBOLS_SOURCES := $(wildcard symbols/*.c)
SYMBOLS_PROGRAM := $(BUILD)/lib/corering/corering-symbols
SYMBOLS_ARCHIVE := $(BUILD)/obj/symbols.a
SYMBOLS_PACKAGES := libdw libxxhash libdeflate
SYMBOLS_LIBS = $(call package_libs,$(SYMBOLS_PACKAGES)) -liberty

HAVE_LIBIBERTY := $(shell $(CC) $(CPPFLAGS) -E -include libiberty/demangle.h - </dev/null \
	>/dev/null 2>&1 && echo yes)
HAVE_SYMBOLS := $(call optional,symbols,$(and $(HAVE_LIBIBERTY),$(call have_package,libdw libdeflate)))
ifeq ($(HAVE_SYMBOLS),yes)
$(call objects,$(SYMBOLS_SOURCES)): OBJECT_FLAGS += $(call package_cflags,$(SYMBOLS_PACKAGES))
$(SYMBOLS_ARCHIVE): $(call objects,$(filter-out %/main.c,$(SYMBOLS_SOURCES)))
	rm -f $@ && $(AR) qcs $@ $^

$(SYMBOLS_PROGRAM): $(call objects,symbols/main.c) $(SYMBOLS_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(SYMBOLS_LIBS) -o $@

all: $(SYMBOLS_PROGRAM)
INSTALLED += $(call as_built,$(SYMBOLS_PROGRAM))
else
LEFT_OUT += symbols
TIDY_SKIP += $(SYMBOLS_SOURCES)
endif

# The sampler is built on this folder, so its rules must come after these.
include sampler/rules.mk
