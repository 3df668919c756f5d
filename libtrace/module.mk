# These have plain loops over arrays, which gcc leaves scalar at -O2.
$(call objects,libtrace/encode.c libtrace/decode.c libtrace/stream_chunks.c collectord/merge.c): \
	OBJECT_FLAGS += -ftree-vectorize
