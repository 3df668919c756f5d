#ifndef LIBTRACE_INCLUDE_COMPARE_H
#define LIBTRACE_INCLUDE_COMPARE_H

/* -1, 0 or 1, for sorting. Unlike a subtraction it cannot overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
