# These have plain loops over arrays, which gcc leaves scalar at -O2. Packing unrelated scalars into
# vectors only slows them.
$(call objects,libtrace/write/encode.c libtrace/read/decode.c libtrace/read/stream_chunks.c collectord/drain/merge.c): \
	OBJECT_FLAGS += -ftree-vectorize
$(call objects,$(TRACE_SOURCES) $(COLLECTOR_SOURCES)): OBJECT_FLAGS += -fno-tree-slp-vectorize
