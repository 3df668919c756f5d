#include "libproducer/adapters/python/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct py_api py;

/* From a text such as "3.11.2 (main, ...". */
static unsigned release_of(const char *version)
{
    char *rest;
    unsigned long major = strtoul(version, &rest, 10);

    return major * 100 + (*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0);
}

static bool refuse(const char *reason, const char *detail)
{
    adapter_notice("Python %u.%u is not traced: %s%s", py.release / 100, py.release % 100, reason,
                   detail);
    return false;
}

bool py_bind(const struct link_map *interpreter)
{
    static const struct {
        unsigned first, last;
        const char *name;
        void *place;
    } functions[] = {
#define F(first, last, result, name, parameters) {first, last, #name, (void *)&py.name},
        PY_FUNCTIONS(F)
#undef F
    };
    const char *(*version)(void) = loaded_address(interpreter, "Py_GetVersion", NULL);

    py.release = version ? release_of(version()) : 0;
    if (py.release < PY_OLDEST)
        return refuse("the adapter needs 3.9 or later", "");
    /* Its objects have a longer header than evaluation.c knows. */
    if (py.release < PY_WITH_MONITORING && loaded_symbol(interpreter, "_Py_ForgetReference", NULL))
        return refuse("it was built with ", "--with-trace-refs");
    for (size_t i = 0; i < COUNT(functions); i++) {
        void *address = loaded_address(interpreter, functions[i].name, NULL);

        if (!address && functions[i].first <= py.release && py.release <= functions[i].last)
            return refuse("it lacks ", functions[i].name);
        memcpy(functions[i].place, (const void *)&address, sizeof address);
    }
    return true;
}

void py_copy_text(py_object *text, char *to, size_t capacity)
{
    py_object *bytes = text ? py.PyUnicode_AsEncodedString(text, "utf-8", "replace") : NULL;

    snprintf(to, capacity, "%s", bytes ? py.PyBytes_AsString(bytes) : "");
    py_succeeded(bytes);
}

void py_copy_attribute(py_object *object, const char *attribute, char *to, size_t capacity)
{
    py_object *text = py_attribute(object, attribute);

    py_copy_text(text, to, capacity);
    py.Py_DecRef(text);
}

long py_integer(py_object *integer)
{
    long value = integer ? py.PyLong_AsLong(integer) : -1;

    py.PyErr_Clear();
    return value;
}

long py_integer_attribute(py_object *object, const char *attribute)
{
    py_object *integer = py_attribute(object, attribute);
    long value = py_integer(integer);

    py.Py_DecRef(integer);
    return value;
}

py_object *py_attribute(py_object *object, const char *attribute)
{
    py_object *value = object ? py.PyObject_GetAttrString(object, attribute) : NULL;

    py.PyErr_Clear();
    return value;
}

bool py_succeeded(py_object *result)
{
    py.Py_DecRef(result);
    py.PyErr_Clear();
    return result;
}
