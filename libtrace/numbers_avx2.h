/* The number coder for x86-64 CPUs with AVX2 and BMI2, which all have LZCNT too. */
#ifndef LIBTRACE_NUMBERS_AVX2_H
#define LIBTRACE_NUMBERS_AVX2_H

#include "libtrace/numbers.h"

extern const struct number_coder numbers_avx2;

#endif
