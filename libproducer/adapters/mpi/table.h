/*
 * Expands calls.def. Define MPI_VERSION and ROW(symbol, name, activity, parameters, before, after),
 * and WIDE_ROW likewise for the large-count forms, whose `symbol` is name_c. Then include this.
 */
#include "parameters.h"

#define CALL(name, ...) ROW(name, name, __VA_ARGS__)
#define SIZED(name, ...) ROW(name, name, __VA_ARGS__)
#define COUNT int
#define UNIT int
#include "calls.def"
#undef CALL
#undef SIZED
#undef COUNT
#undef UNIT

#if MPI_VERSION >= 4
#define CALL(name, ...)
#define SIZED(name, ...) WIDE_ROW(name##_c, name, __VA_ARGS__)
#define COUNT MPI_Count
#define UNIT MPI_Aint
#include "calls.def"
#undef CALL
#undef SIZED
#undef COUNT
#undef UNIT
#endif

#undef ROW
#undef WIDE_ROW
