# corering-symbols, which turns addresses into names for collectord.
SYMBOLS_SOURCES := $(wildcard symbols/*.c)
SYMBOLS_PROGRAM := $(BUILD)/lib/corering/corering-symbols

HAVE_LIBIBERTY := $(shell $(CC) $(CPPFLAGS) -E -include libiberty/demangle.h - </dev/null \
	>/dev/null 2>&1 && echo yes)
ifeq ($(call optional,symbols,$(and $(HAVE_LIBIBERTY),$(call have_package,libdw))),yes)
$(call objects,$(SYMBOLS_SOURCES)): OBJECT_FLAGS += $(call package_cflags,libdw libxxhash)
$(SYMBOLS_PROGRAM): $(call objects,$(SYMBOLS_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ $(call package_libs,libdw libxxhash) -liberty -o $@

all: $(SYMBOLS_PROGRAM)
INSTALLED += $(call as_built,$(SYMBOLS_PROGRAM))
else
LEFT_OUT += symbols
TIDY_SKIP += $(SYMBOLS_SOURCES)
endif
