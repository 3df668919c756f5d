# It gives the writer the name of each host and a clock that stands still, and spares it the disk.
CLUSTER := $(BUILD)/tests/cluster/cluster
test-programs bench-programs: $(CLUSTER)
$(CLUSTER): $(call objects,tests/cluster/cluster.c tests/out_of_memory.c $(WRITE_SOURCES) \
		$(TRACE_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,--wrap=folder_host_name,--wrap=timebase_now_ns,--wrap=fsync,--wrap=fdatasync \
		$(call package_libs,$(TRACE_PACKAGES) liburing) -o $@
