# These have plain loops over arrays, which gcc leaves scalar at -O2. Packing unrelated scalars into
# vectors only slows them.
$(call objects,libtrace/encode.c libtrace/decode.c libtrace/stream_chunks.c collectord/merge.c): \
	OBJECT_FLAGS += -ftree-vectorize
$(call objects,$(wildcard libtrace/*.c collectord/*.c)): OBJECT_FLAGS += -fno-tree-slp-vectorize
