# libcorering-read, the public reader. The corering command has the same objects built in.
READ_SONAME := libcorering-read.so.1
READ_LIBRARY := $(BUILD)/lib/libcorering-read.so
READ_SOURCES := $(wildcard libread/*.c libread/tables/*.c)
READ_PACKAGES := $(TRACE_PACKAGES) glib-2.0 jansson
READ_OBJECTS := $(call objects,$(READ_SOURCES) $(TRACE_SOURCES) $(REPLAY_SOURCES))

PREPROCESS += -Ilibread/include
CLI_SOURCES += $(filter-out libread/library.c,$(READ_SOURCES))
$(READ_OBJECTS): OBJECT_FLAGS += -fPIC -fno-semantic-interposition
$(READ_OBJECTS): libread/module.mk
$(call objects,$(READ_SOURCES)): OBJECT_FLAGS += $(PACKAGE_CFLAGS)

# nodelete: GLib cannot be unloaded.
$(BUILD)/lib/$(READ_SONAME): $(READ_OBJECTS) libread/exports.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(READ_SONAME),-z,nodelete,--version-script=libread/exports.map \
		$(filter %.o,$^) $(call package_libs,$(READ_PACKAGES)) -lm -o $@

$(READ_LIBRARY): $(BUILD)/lib/$(READ_SONAME)
	ln -sf $(READ_SONAME) $@

READ_EXAMPLES := $(BUILD)/examples/slowest_spans $(BUILD)/examples/outline
$(READ_EXAMPLES): PROGRAM_LIBS += -lcorering-read
$(READ_EXAMPLES): $(READ_LIBRARY)

all: $(READ_LIBRARY)
INSTALLED += $(call as_built,$(BUILD)/lib/$(READ_SONAME) $(READ_LIBRARY)) \
	$(call into,include/corering,$(wildcard libread/include/corering/*.h)) \
	$(call into,lib/pkgconfig,libread/corering-read.pc.in)
