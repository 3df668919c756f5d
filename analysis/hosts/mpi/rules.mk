# What `report --mpi` loads, for each family of MPI that the adapter has found. Like the adapter's
# backends it binds to the library that is loaded before it, so nothing here links MPI.
CREW_SOURCE := analysis/hosts/mpi/crew.c
MPI_CREWS := $(patsubst %,$(BUILD)/lib/corering/report/%.so,$(MPI_FAMILIES))

$(MPI_CREWS): private NO_UNDEFINED :=
$(MPI_CREWS): $(BUILD)/lib/corering/report/%.so: $(CREW_SOURCE) analysis/hosts/crew.h
	@mkdir -p $(@D) $(BUILD)/obj/analysis/hosts/mpi
	$(COMPILE) -fPIC $(MPI_CFLAGS_$*) -c $< -o $(BUILD)/obj/analysis/hosts/mpi/$*.o
	$(LINK) -shared $(BUILD)/obj/analysis/hosts/mpi/$*.o -o $@

all: $(MPI_CREWS)
INSTALLED += $(call as_built,$(MPI_CREWS))
TIDY_SKIP += $(if $(MPI_FAMILIES),,$(CREW_SOURCE))
tidy/$(CREW_SOURCE): TIDY_FLAGS += $(MPI_TIDY_FLAGS)
