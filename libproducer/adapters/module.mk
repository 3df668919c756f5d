# The adapters that `corering run --trace` preloads. mpi/ has a module of its own.
ADAPTER_SOURCE := libproducer/adapters
ADAPTER_FOLDER := $(BUILD)/lib/corering
adapter = $(ADAPTER_FOLDER)/libcorering-$(1).so
adapter_objects = $(call objects,$(wildcard $(addprefix $(ADAPTER_SOURCE)/,$(1))))

# The header is in clang's private folder, whose other headers would displace gcc's under -I.
OMPT_FOLDER := $(dir $(lastword $(wildcard /usr/lib/llvm-*/lib/clang/*/include/omp-tools.h \
	/usr/lib*/clang/*/include/omp-tools.h /usr/include/omp-tools.h)))
ifeq ($(OMPT_FOLDER),)
$(info notice: no omp-tools.h (libomp-dev), so --trace omp will not see LLVM's OpenMP runtime)
WITHOUT_OMPT := $(ADAPTER_SOURCE)/omp/ompt.c
TIDY_SKIP += $(WITHOUT_OMPT)
else
$(call adapter_objects,omp/ompt.c): OBJECT_FLAGS += -idirafter $(OMPT_FOLDER)
TIDY_FLAGS += -idirafter $(OMPT_FOLDER)
endif

PRELOADS := $(foreach name,omp pthread io functions malloc,$(call adapter,$(name)))
SYMBOLS_LIBRARY := $(ADAPTER_FOLDER)/symbols.so

$(call adapter,omp): $(filter-out $(call objects,$(WITHOUT_OMPT)), \
	$(call adapter_objects,omp/*.c common/code.c))
$(call adapter,pthread): $(call adapter_objects,pthread/*.c) $(ADAPTER_SOURCE)/pthread/versions.map
$(call adapter,pthread): ADAPTER_LINK := -Wl,--version-script=$(ADAPTER_SOURCE)/pthread/versions.map
$(call adapter,io): $(call adapter_objects,io.c)
$(call adapter,functions): $(call adapter_objects,functions.c common/code.c)
$(call adapter,malloc): $(call adapter_objects,malloc.c)

# Adapters stand in front of a sanitizer's own wrappers, and run before it has started.
$(PRELOADS) $(SYMBOLS_LIBRARY) $(call adapter_objects,*.c common/*.c omp/*.c pthread/*.c \
	symbols/*.c): private override SANITIZE :=

$(PRELOADS): $(call adapter_objects,common/adapter.c common/vfork.c) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $(filter %.o,$^) $(ADAPTER_LINK) -L$(BUILD)/lib -lcorering -pthread \
		-Wl,-z,now,-z,nodelete,-rpath,'$$ORIGIN/..' -o $@

$(SYMBOLS_LIBRARY): $(call adapter_objects,symbols/*.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ $(call package_libs,libdw) -liberty -Wl,-z,now,-z,defs,--exclude-libs,ALL \
		-o $@

.PHONY: adapters install-adapters
all: adapters
adapters: $(PRELOADS) $(SYMBOLS_LIBRARY)

install: install-adapters
install-adapters: adapters
	install -D -t '$(DESTINATION)/lib/corering' $(PRELOADS) $(SYMBOLS_LIBRARY)

$(call objects,tests/bench/programs/function_calls.c): OBJECT_FLAGS += -finstrument-functions
