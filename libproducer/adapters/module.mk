# The adapters that `corering run --trace` preloads. mpi/ has a module of its own.
ADAPTER_SOURCE := libproducer/adapters
ADAPTER_FOLDER := $(BUILD)/lib/corering
adapter = $(ADAPTER_FOLDER)/libcorering-$(1).so
adapter_objects = $(call objects,$(wildcard $(addprefix $(ADAPTER_SOURCE)/,$(1))))
STAND_INS := $(call objects,libproducer/memory_lock.c libproducer/syscall.c)
# libcorering too must leave dlerror() as it finds it.
PRODUCER_SOURCES += $(patsubst %,$(ADAPTER_SOURCE)/common/%.c,loaded loader_error ranges)

# The header is in clang's private folder, whose other headers would displace gcc's under -I.
OMPT_FOLDER := $(dir $(lastword $(wildcard /usr/lib/llvm-*/lib/clang/*/include/omp-tools.h \
	/usr/lib*/clang/*/include/omp-tools.h /usr/include/omp-tools.h)))
ifeq ($(call optional,ompt,$(OMPT_FOLDER)),)
LEFT_OUT += ompt
$(call objects,cli/run/adapters.c): OBJECT_FLAGS += -DWITHOUT_OMPT
WITHOUT_OMPT := $(ADAPTER_SOURCE)/omp/ompt.c
TIDY_SKIP += $(WITHOUT_OMPT)
else
$(call adapter_objects,omp/ompt.c): OBJECT_FLAGS += -idirafter $(OMPT_FOLDER)
TIDY_FLAGS += -idirafter $(OMPT_FOLDER)
endif
$(call adapter,omp) $(call objects,cli/run/adapters.c): $(CONFIGURATION)

PRELOADS := $(foreach name,omp pthread io functions malloc python kokkos,$(call adapter,$(name)))
include $(ADAPTER_SOURCE)/gpu.mk

$(call adapter,omp): $(filter-out $(call objects,$(WITHOUT_OMPT)), \
	$(call adapter_objects,omp/*.c common/code.c common/needed.c))
$(call adapter,pthread): $(call adapter_objects,pthread/*.c) $(ADAPTER_SOURCE)/pthread/versions.map
$(call adapter,pthread): ADAPTER_LINK := -Wl,--version-script=$(ADAPTER_SOURCE)/pthread/versions.map
$(call adapter,io): $(call adapter_objects,io/*.c)
$(call adapter,functions): $(call adapter_objects,functions/*.c common/code.c common/needed.c)
$(call adapter,malloc): $(call adapter_objects,malloc/*.c)
$(call adapter,python): $(call adapter_objects,python/*.c common/code.c)
$(call adapter,kokkos): $(call adapter_objects,kokkos/offer.c kokkos/executable.c)

# Adapters stand in front of a sanitizer's own wrappers, and run before it has started.
$(PRELOADS) $(STAND_INS) $(call adapter_objects,common/*.c functions/*.c io/*.c malloc/*.c omp/*.c pthread/*.c \
	kokkos/*.c python/*.c): private override SANITIZE :=

$(PRELOADS) $(call adapter,mpi): \
	$(call adapter_objects,$(patsubst %,common/%.c,adapter binding calls loaded loader_error ranges vfork))

$(PRELOADS): $(call adapter_objects,common/jumps.c) $(STAND_INS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $(filter %.o,$^) $(ADAPTER_LINK) -L$(BUILD)/lib -lcorering -pthread \
		-Wl,-z,now,-z,nodelete,-rpath,'$$ORIGIN/..' -o $@

.PHONY: adapters
all: adapters
adapters: $(PRELOADS)
INSTALLED += $(call as_built,$(PRELOADS))

$(call objects,tests/bench/programs/function_calls.c): OBJECT_FLAGS += -finstrument-functions
