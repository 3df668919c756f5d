/* Gives Python's code objects names such as "Solver.step (heat/solver.py:12)". */
#ifndef ADAPTERS_PYTHON_NAMES_H
#define ADAPTERS_PYTHON_NAMES_H

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/python/api.h"

bool names_start(void);

/* Keeps a Python error that is set. */
cr_name names_make(py_object *code);

static inline cr_name name_of_code(py_object *code)
{
    cr_name name = code_recall((uintptr_t)code);

    return name ? name : names_make(code);
}

#endif
