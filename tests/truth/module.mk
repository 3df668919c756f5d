# make truth SEED=7 ONLY="'lock-*' 'none-0*'" plants other programs, and runs only some.
.PHONY: truth
truth: all
	rm -rf $(BUILD)/truth
	CORERING_BUILD=$(BUILD_PATH) $(PYTHON) tests/truth/run.py all $(BUILD)/truth $(ONLY) \
		--seed $(or $(SEED),0)

ifeq ($(strip $(MPI_FAMILIES)),)
TIDY_SKIP += tests/truth/programs/ranks.c
endif
tidy/tests/truth/programs/ranks.c: TIDY_FLAGS += $(MPI_TIDY_FLAGS)
tidy/tests/truth/programs/openmp.c: TIDY_FLAGS += -fopenmp
