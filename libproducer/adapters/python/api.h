/*
 * The part of CPython's interface that the adapter uses. It is looked up in the running program,
 * and objects stay opaque, so one build serves every release and needs no Python header.
 */
#ifndef ADAPTERS_PYTHON_API_H
#define ADAPTERS_PYTHON_API_H

#include "libproducer/adapters/common/adapter.h"
#include "libproducer/adapters/common/loaded.h"

typedef struct py_object py_object;
typedef py_object *py_evaluator(void *thread, void *frame, int is_throw);

/* PyMethodDef, for a function that takes METH_FASTCALL. */
struct py_method {
    const char *name;
    py_object *(*function)(py_object *self, py_object *const *args, ssize_t count);
    int flags;
    const char *doc;
};

/* PyMemAllocatorEx. */
struct py_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *calloc, *realloc;
    void (*free)(void *context, void *block);
};

enum { PY_FASTCALL = 0x80, PY_RAW_DOMAIN = 0, PY_CODE_DESTROYED = 1 };
enum { PY_CODE_IS_FUNCTION = 0x1, PY_CODE_SUSPENDS = 0x20 | 0x80 | 0x200 }; /* In co_flags. */
enum { PY_OLDEST = 309, PY_WITH_QUALNAME = 311, PY_WITH_MONITORING = 312, PY_ANY_LATER = 9999 };

/* The first and the last release in which we need it, its result, its name and its parameters. */
#define PY_FUNCTIONS(F)                                                                            \
    F(309, PY_ANY_LATER, int, Py_IsInitialized, (void))                                            \
    F(309, PY_ANY_LATER, void, Py_IncRef, (py_object *))                                           \
    F(309, PY_ANY_LATER, void, Py_DecRef, (py_object *))                                           \
    F(309, PY_ANY_LATER, py_object *, Py_BuildValue, (const char *, ...))                          \
    F(309, PY_ANY_LATER, const char *, PyBytes_AsString, (py_object *))                            \
    F(309, PY_ANY_LATER, py_object *, PyCFunction_NewEx, (struct py_method *, void *, void *))     \
    F(309, PY_ANY_LATER, py_object *, PyDict_GetItemString, (py_object *, const char *))           \
    F(309, PY_ANY_LATER, void, PyErr_Clear, (void))                                                \
    F(309, PY_ANY_LATER, void, PyErr_Fetch, (py_object **, py_object **, py_object **))            \
    F(309, PY_ANY_LATER, void, PyErr_Restore, (py_object *, py_object *, py_object *))             \
    F(309, PY_ANY_LATER, py_object *, PyImport_ImportModule, (const char *))                       \
    F(309, PY_ANY_LATER, void *, PyInterpreterState_Get, (void))                                   \
    F(309, PY_ANY_LATER, void *, PyInterpreterState_Main, (void))                                  \
    F(309, PY_ANY_LATER, int, PyList_Append, (py_object *, py_object *))                           \
    F(309, PY_ANY_LATER, py_object *, PyList_AsTuple, (py_object *))                               \
    F(309, PY_ANY_LATER, long, PyLong_AsLong, (py_object *))                                       \
    F(309, PY_ANY_LATER, void, PyMem_GetAllocator, (int, struct py_allocator *))                   \
    F(309, PY_ANY_LATER, void, PyMem_SetAllocator, (int, struct py_allocator *))                   \
    F(309, PY_ANY_LATER, py_object *, PyObject_CallMethod,                                         \
      (py_object *, const char *, const char *, ...))                                              \
    F(309, PY_ANY_LATER, py_object *, PyObject_GetAttrString, (py_object *, const char *))         \
    F(309, PY_ANY_LATER, int, PySys_AddAuditHook,                                                  \
      (int (*)(const char *, py_object *, void *), void *))                                        \
    F(309, PY_ANY_LATER, py_object *, PySys_GetObject, (const char *))                             \
    F(309, PY_ANY_LATER, py_object *, PyTuple_GetItem, (py_object *, ssize_t))                     \
    F(309, PY_ANY_LATER, ssize_t, PyTuple_Size, (py_object *))                                     \
    F(309, PY_ANY_LATER, py_object *, PyUnicode_AsEncodedString,                                   \
      (py_object *, const char *, const char *))                                                   \
    F(309, 311, int, _PyCode_GetExtra, (py_object *, ssize_t, void **))                            \
    F(309, 311, int, _PyCode_SetExtra, (py_object *, ssize_t, void *))                             \
    F(309, 311, ssize_t, _PyEval_RequestCodeExtraIndex, (void (*)(void *)))                        \
    F(309, 311, py_evaluator *, _PyInterpreterState_GetEvalFrameFunc, (void *))                    \
    F(309, 311, void, _PyInterpreterState_SetEvalFrameFunc, (void *, py_evaluator *))              \
    F(312, PY_ANY_LATER, int, PyCode_AddWatcher, (int (*)(int, py_object *)))

extern __attribute__((visibility("hidden"))) struct py_api {
    unsigned release; /* 311 for Python 3.11. */
    py_object *none;  /* Set once the interpreter runs. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define F(first, last, result, name, parameters) result(*name) parameters;
    PY_FUNCTIONS(F)
#undef F
} py;

/* Fills `py` from the object that holds the interpreter. If it cannot, a notice says why. */
bool py_bind(const struct link_map *interpreter);

/* Only before Python 3.12, where every object starts alike. */
static inline const void *py_type(const py_object *object)
{
    return ((const void *const *)object)[1];
}

/* The following take NULL for an object, and leave no Python error set. */

/* Copies a string as UTF-8, and cuts it to fit. What is no string gives "". */
void py_copy_text(py_object *text, char *to, size_t capacity);
void py_copy_attribute(py_object *object, const char *attribute, char *to, size_t capacity);

/* -1 for what is no integer. */
long py_integer(py_object *integer);
long py_integer_attribute(py_object *object, const char *attribute);

/* A new reference, or NULL. */
py_object *py_attribute(py_object *object, const char *attribute);

/* Lets go of a call's result, and tells whether there was one. */
bool py_succeeded(py_object *result);

#endif
