/* From Python 3.12 on, the adapter is a tool of sys.monitoring (PEP 669). */
#include "libproducer/adapters/python/hooks.h"
#include "libproducer/adapters/python/names.h"

/* The other ids are set aside for debuggers, coverage, profilers and optimizers. */
enum { FIRST_CHOICE = 4, LAST_CHOICE = 3 };

/* None is immortal in these releases, so it needs no reference. */
static py_object *enter(py_object *self, py_object *const *args, ssize_t count)
{
    (void)self;
    if (count)
        cr_begin(name_of_code(args[0]));
    return py.none;
}

static py_object *leave(py_object *self, py_object *const *args, ssize_t count)
{
    (void)self;
    if (count)
        cr_end(name_of_code(args[0]));
    return py.none;
}

/* Each is named after its event. */
static struct py_method callbacks[] = {
    {"PY_START", enter, PY_FASTCALL, NULL}, {"PY_RESUME", enter, PY_FASTCALL, NULL},
    {"PY_THROW", enter, PY_FASTCALL, NULL}, {"PY_RETURN", leave, PY_FASTCALL, NULL},
    {"PY_YIELD", leave, PY_FASTCALL, NULL}, {"PY_UNWIND", leave, PY_FASTCALL, NULL},
};

static bool subscribe(py_object *monitoring, int tool)
{
    py_object *events = py_attribute(monitoring, "events");
    bool is_registered = true;
    long all = 0;

    for (size_t i = 0; is_registered && i < COUNT(callbacks); i++) {
        long event = py_integer_attribute(events, callbacks[i].name);

        is_registered =
            py_succeeded(py.PyObject_CallMethod(monitoring, "register_callback", "ilN", tool, event,
                                                py.PyCFunction_NewEx(&callbacks[i], NULL, NULL)));
        all |= event;
    }
    py.Py_DecRef(events);
    return is_registered &&
           py_succeeded(py.PyObject_CallMethod(monitoring, "set_events", "il", tool, all));
}

bool monitoring_start(void)
{
    py_object *monitoring = py.PySys_GetObject("monitoring");

    for (int tool = FIRST_CHOICE; monitoring && tool >= LAST_CHOICE; tool--) {
        if (py_succeeded(py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "corering")))
            return subscribe(monitoring, tool);
    }
    return false;
}
