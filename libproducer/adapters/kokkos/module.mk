# The half of the adapter that Kokkos loads itself.
KOKKOS_TOOL := $(ADAPTER_FOLDER)/kokkos-tool.so

$(KOKKOS_TOOL): private override SANITIZE :=
$(KOKKOS_TOOL): $(call adapter_objects,kokkos/tool.c) | $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -shared $(filter %.o,$^) -L$(BUILD)/lib -lcorering -ldl \
		-Wl,-z,now,-z,nodelete,-rpath,'$$ORIGIN/..' -o $@

adapters: $(KOKKOS_TOOL)
INSTALLED += $(call as_built,$(KOKKOS_TOOL))
