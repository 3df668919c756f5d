/* Garbage collections, through gc.callbacks. */
#include <string.h>

#include "libproducer/adapters/python/hooks.h"

static py_object *note_collection(py_object *self, py_object *const *args, ssize_t count)
{
    cr_name name = NAME_IF_ON("python gc", CR_RUNTIME);
    char phase[8];

    (void)self;
    if (name && count == 2) {
        py_copy_text(args[0], phase, sizeof phase);
        if (strcmp(phase, "start") == 0)
            EMIT(BEGIN, name, "generation:int",
                 {.i = py_integer(py.PyDict_GetItemString(args[1], "generation"))});
        else
            EMIT(END, name, "collected:int",
                 {.i = py_integer(py.PyDict_GetItemString(args[1], "collected"))});
    }
    py.Py_IncRef(py.none);
    return py.none;
}

bool garbage_start(void)
{
    static struct py_method method = {"corering", note_collection, PY_FASTCALL, NULL};
    py_object *callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    py_object *module = callback ? py.PyImport_ImportModule("gc") : NULL;
    py_object *callbacks = py_attribute(module, "callbacks");
    bool is_added = callbacks && py.PyList_Append(callbacks, callback) == 0;

    py.Py_DecRef(callbacks);
    py.Py_DecRef(module);
    py.Py_DecRef(callback);
    return is_added;
}
