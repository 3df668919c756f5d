# The cuda and nvtx adapters need only NVIDIA's headers. CUDA_HOME is a toolkit or a conda environment.
CUDA_HOME ?= /usr/local/cuda
CUDA_CFLAGS := $(addprefix -idirafter ,$(wildcard $(addprefix $(CUDA_HOME)/, \
	include extras/CUPTI/include targets/*/include)))
have_cuda_headers = $(shell $(CC) $(CPPFLAGS) $(CUDA_CFLAGS) -M $(addprefix -include ,$(1)) -x c /dev/null \
	>/dev/null 2>&1 && echo yes)
GPU_TESTS := tests/system/gpu
GPU_BUILT := $(BUILD)/$(GPU_TESTS)
TIDY_FLAGS += $(CUDA_CFLAGS)

$(call adapter_objects,cuda/*.c nvtx/*.c): OBJECT_FLAGS += $(CUDA_CFLAGS)
$(call adapter_objects,cuda/*.c nvtx/*.c): private override SANITIZE :=
.PHONY: gpu-test-programs
test-programs: gpu-test-programs

ifeq ($(call optional,nvtx,$(call have_cuda_headers,nvtx3/nvToolsExt.h)),yes)
PRELOADS += $(call adapter,nvtx)
$(call adapter,nvtx): $(call adapter_objects,nvtx/*.c)

gpu-test-programs: $(GPU_BUILT)/annotated
$(GPU_BUILT)/annotated: $(GPU_TESTS)/annotated.c
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) $< $(LIBC_PARTS) -o $@
else
LEFT_OUT += nvtx
TIDY_SKIP += $(wildcard $(ADAPTER_SOURCE)/nvtx/*.c $(GPU_TESTS)/*.c)
endif

ifeq ($(call optional,cuda,$(call have_cuda_headers,cupti.h nvtx3/nvToolsExt.h libiberty/demangle.h)),yes)
PRELOADS += $(call adapter,cuda)
$(call adapter,cuda): $(call adapter_objects,cuda/*.c)
$(call adapter,cuda): ADAPTER_LINK := -liberty -Wl,--exclude-libs,ALL

gpu-test-programs: $(GPU_BUILT)/launcher
$(GPU_BUILT)/libcupti.so.13: $(GPU_TESTS)/cupti_double.c $(GPU_TESTS)/cupti_double.h
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) -shared -fPIC -Wl,-soname,$(@F) $< $(LIBC_PARTS) -o $@
$(GPU_BUILT)/launcher: $(GPU_TESTS)/launcher.c $(GPU_BUILT)/libcupti.so.13
	$(COMPILE) $(CUDA_CFLAGS) $^ $(LIBC_PARTS) -Wl,-rpath,'$$ORIGIN' -o $@
else
LEFT_OUT += cuda
TIDY_SKIP += $(wildcard $(ADAPTER_SOURCE)/cuda/*.c $(GPU_TESTS)/*.c) tests/bench/gpu/minimal_client.c
endif
