# The MPI test programs, once for each MPI that is installed.

MPI_TESTS := tests/system/mpi
MPI_TEST_SOURCES := $(addprefix $(MPI_TESTS)/,messages.c collectives.c crowd.c order.c polling.c ring.c)

define MPI_TEST_RULES
$(BUILD)/$(MPI_TESTS)/$(1)/%.o: $(MPI_TESTS)/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(MPI_CFLAGS_$(1)) $$(MPI_TEST_FLAGS) -fPIC -c $$< -o $$@

$(MPI_TEST_SOURCES:$(MPI_TESTS)/%.c=$(BUILD)/$(MPI_TESTS)/$(1)/%): %: %.o | $(LIBRARY)
	$$(LINK) $$< $$(WITH_LIBRARY) $$(call package_libs,$(MPI_PACKAGE_$(1))) -o $$@

$(addprefix $(BUILD)/$(MPI_TESTS)/$(1)/,ring.so cancels.so): %.so: %.o | $(LIBRARY)
	$$(LINK) -shared $$< $$(WITH_LIBRARY) $$(call package_libs,$(MPI_PACKAGE_$(1))) -o $$@

mpi-test-programs: $(MPI_TEST_SOURCES:$(MPI_TESTS)/%.c=$(BUILD)/$(MPI_TESTS)/$(1)/%) \
	$(addprefix $(BUILD)/$(MPI_TESTS)/$(1)/,ring.so cancels.so)
endef
$(foreach family,$(MPI_FAMILIES),$(eval $(call MPI_TEST_RULES,$(family))))

# GCC takes MPICH's MPI_STATUSES_IGNORE, which is the address 1, for an array with no room.
MPI_TEST_FLAGS = $(if $(findstring clang,$(shell $(CC) --version)),,-Wno-stringop-overflow)

$(BUILD)/$(MPI_TESTS)/%.so: $(MPI_TESTS)/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $< -o $@

$(BUILD)/$(MPI_TESTS)/load: $(MPI_TESTS)/load.c
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@

.PHONY: mpi-test-programs
test-programs: mpi-test-programs
mpi-test-programs: $(addprefix $(BUILD)/$(MPI_TESTS)/,load other_tool.so stranger.so skewed_clock.so)

ifeq ($(strip $(MPI_FAMILIES)),)
TIDY_SKIP += $(MPI_TEST_SOURCES) $(MPI_TESTS)/cancels.c
endif
$(MPI_TEST_SOURCES:%=tidy/%) tidy/$(MPI_TESTS)/cancels.c: TIDY_FLAGS += $(MPI_TIDY_FLAGS)
