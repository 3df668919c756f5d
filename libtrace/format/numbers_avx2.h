/* The number coder for x86-64 CPUs with AVX2 and BMI2, which all have LZCNT too. */
#ifndef LIBTRACE_FORMAT_NUMBERS_AVX2_H
#define LIBTRACE_FORMAT_NUMBERS_AVX2_H

#include "libtrace/format/numbers.h"

extern const struct number_coder numbers_avx2;

#endif
