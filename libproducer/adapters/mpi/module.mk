# The MPI adapter, with a backend for each MPI that pkg-config knows. For one that it does not:
#   make MPI_CFLAGS_mpich=-I/opt/mpich/include      (or MPI_CFLAGS_openmpi)

MPI_DIR := libproducer/adapters/mpi
MPI_CFLAGS_openmpi ?= $(call package_cflags,ompi-c)
MPI_CFLAGS_mpich ?= $(call package_cflags,mpich)
MPI_PACKAGE_openmpi := ompi-c
MPI_PACKAGE_mpich := mpich
mpi_is_found = $(or $(MPI_CFLAGS_$(1)),$(call have_package,$(MPI_PACKAGE_$(1))))
MPI_FAMILIES := $(call optional,mpi, \
	$(foreach family,openmpi mpich,$(if $(call mpi_is_found,$(family)),$(family))))

MPI_ADAPTER := $(BUILD)/lib/corering/libcorering-mpi.so
MPI_BACKENDS := $(patsubst %,$(BUILD)/lib/corering/mpi/%.so,$(MPI_FAMILIES))
MPI_ADAPTER_SOURCES := $(MPI_DIR)/entry.c $(MPI_DIR)/library.c
MPI_BACKEND_SOURCES := $(filter-out $(MPI_ADAPTER_SOURCES),$(wildcard $(MPI_DIR)/*.c))

# Programs that probe for MPI 4 calls must not find them where no installed MPI has them.
mpi_version = $(shell echo MPI_VERSION | $(CC) -E -P -include mpi.h $(MPI_CFLAGS_$(1)) - | tail -n 1)
MPI_NEWEST = -DMPI_VERSION=$(lastword $(sort $(foreach f,$(MPI_FAMILIES),$(call mpi_version,$(f)))))
$(call objects,$(MPI_DIR)/entry.c): private OBJECT_FLAGS += $(MPI_NEWEST)
$(call objects,$(MPI_DIR)/entry.c): $(MPI_BACKENDS)

$(MPI_ADAPTER): $(call objects,$(addprefix libproducer/adapters/common/,loaded.c loader_error.c))
$(MPI_ADAPTER): $(call objects,libproducer/memory_lock.c libproducer/syscall.c)
$(MPI_ADAPTER): $(call objects,$(MPI_ADAPTER_SOURCES)) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete,-rpath,'$$ORIGIN/..' $^ -L$(BUILD)/lib -lcorering -o $@

# A backend binds to the MPI of the traced program, whatever its library is called.
$(MPI_BACKENDS): private NO_UNDEFINED :=

define MPI_BACKEND_RULES
$(BUILD)/obj/$(MPI_DIR)/$(1)/%.o: $(MPI_DIR)/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(OBJECT_FLAGS) $$(MPI_CFLAGS_$(1)) -fexceptions -fno-plt \
		-MMD -MP -c $$< -o $$@

$(BUILD)/lib/corering/mpi/$(1).so: \
		$(MPI_BACKEND_SOURCES:$(MPI_DIR)/%.c=$(BUILD)/obj/$(MPI_DIR)/$(1)/%.o) | $(LIBRARY)
	@mkdir -p $$(@D)
	$$(LINK) -shared $$^ -L$(BUILD)/lib -lcorering -lm -o $$@
endef
$(foreach family,$(MPI_FAMILIES),$(eval $(call MPI_BACKEND_RULES,$(family))))

ifeq ($(MPI_FAMILIES),)
LEFT_OUT += mpi
TIDY_SKIP += $(wildcard $(MPI_DIR)/*.c)
else
all: $(MPI_ADAPTER) $(MPI_BACKENDS)
INSTALLED += $(call as_built,$(MPI_ADAPTER) $(MPI_BACKENDS))

MPI_TIDY_FLAGS = $(MPI_CFLAGS_$(lastword $(MPI_FAMILIES)))
$(MPI_BACKEND_SOURCES:%=tidy/%): TIDY_FLAGS += $(MPI_TIDY_FLAGS)
tidy/$(MPI_DIR)/entry.c: TIDY_FLAGS += $(MPI_NEWEST)
endif
