# Stops for a required library that is missing, and gives notice of each feature that is left out.

DEBIAN_libzstd := libzstd-dev
DEBIAN_libxxhash := libxxhash-dev
DEBIAN_liburing := liburing-dev
DEBIAN_libcyaml := libcyaml-dev
DEBIAN_yaml-0.1 := libyaml-dev
DEBIAN_libsystemd := libsystemd-dev
DEBIAN_glib-2.0 := libglib2.0-dev
DEBIAN_jansson := libjansson-dev
DEBIAN_zlib := zlib1g-dev
DEBIAN_ncursesw := libncurses-dev
DEBIAN_libmicrohttpd := libmicrohttpd-dev

FEATURES := mpi papi otf2 ompt symbols cuda nvtx man
LOSS_mpi := no --trace mpi (needs libopenmpi-dev or libmpich-dev)
LOSS_papi := no PAPI counters (needs libpapi-dev)
LOSS_otf2 := no export --to otf2 (needs libopen-trace-format2-dev, version 3 or later)
LOSS_ompt := --trace omp does not see the OpenMP runtime of LLVM (needs libomp-dev)
LOSS_symbols := no sampler, and adapters show functions as addresses (needs libdw-dev, libdeflate-dev and libiberty-dev)
LOSS_cuda := no --trace cuda (needs libiberty-dev, and the headers of CUDA and CUPTI below CUDA_HOME)
LOSS_nvtx := no --trace nvtx (needs the headers of NVTX 3 below CUDA_HOME)
LOSS_man := no man pages (needs lowdown)

ifneq ($(filter-out $(FEATURES),$(WITHOUT)),)
$(error WITHOUT: there is no feature "$(filter-out $(FEATURES),$(WITHOUT))"; there are: $(FEATURES))
endif

# libcorering alone needs none of this, so a goal inside the build folder is not held up.
ifneq ($(filter-out clean uninstall dist format lint-c tidy/% $(BUILD)/%,$(or $(MAKECMDGOALS),all)),)
REQUIRED := $(sort $(COLLECTOR_PACKAGES) $(CLI_PACKAGES))
MISSING := $(strip \
	$(if $(shell $(CC) -E -include stdio.h - </dev/null >/dev/null 2>&1 && echo yes), \
		,gcc libc6-dev) \
	$(if $(shell pkg-config --version 2>/dev/null),,pkg-config) \
	$(if $(call have_package,$(REQUIRED)),,$(foreach package,$(REQUIRED), \
		$(if $(call have_package,$(package)),,$(or $(DEBIAN_$(package)),$(package))))))
ifneq ($(MISSING),)
$(error The build needs these packages, as Debian names them: $(MISSING). See docs/install.md)
endif
$(foreach feature,$(LEFT_OUT),$(info notice: building without $(feature): $(LOSS_$(feature))))
endif

losses = $(foreach feature,$(1),"$(LOSS_$(feature))",)
TIDY_FLAGS += -DLOSSES= -DGPU_LOSSES=
$(call objects,cli/commands/doctor.c): OBJECT_FLAGS += -DLOSSES='$(call losses,$(filter-out cuda nvtx,$(LEFT_OUT)))' \
	-DGPU_LOSSES='$(call losses,$(filter cuda nvtx,$(LEFT_OUT)))'
$(call objects,cli/commands/doctor.c $(shell grep -rl --include='*.c' CORERING_VERSION cli collectord export viewer \
	libproducer libtrace)): $(CONFIGURATION)

# Rewritten only when it differs, so that a library installed later takes effect at the next make.
CONFIGURED := $(strip $(VERSION) without $(LEFT_OUT))
ifneq ($(CONFIGURED),$(shell cat $(CONFIGURATION) 2>/dev/null))
.PHONY: $(CONFIGURATION)
endif
$(CONFIGURATION):
	@mkdir -p $(@D)
	@echo '$(CONFIGURED)' >$@
