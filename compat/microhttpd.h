#include_next <microhttpd.h>

#if MHD_VERSION < 0x00097002 && !defined(COMPAT_MICROHTTPD_H)
#define COMPAT_MICROHTTPD_H
/* Results were of type int, with which a negative member makes this compatible. */
enum MHD_Result { MHD_RESULT_IS_SIGNED = -1 };
#endif
