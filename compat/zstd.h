#include_next <zstd.h>

#if ZSTD_VERSION_NUMBER < 10501
#define ZSTD_ps_enable ZSTD_lcm_huffman
#endif
