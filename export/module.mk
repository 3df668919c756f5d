CLI_PACKAGES += zlib
ifeq ($(call optional,otf2,$(call have_package,'otf2 >= 3')),yes)
CLI_PACKAGES += otf2
$(call objects,export/formats.c): OBJECT_FLAGS += -DHAVE_OTF2
else
LEFT_OUT += otf2
OTF2_SOURCES := $(wildcard export/otf2/*.c)
CLI_SOURCES := $(filter-out $(OTF2_SOURCES),$(CLI_SOURCES))
TIDY_SKIP += $(OTF2_SOURCES)
endif
$(call objects,export/formats.c): $(CONFIGURATION)
