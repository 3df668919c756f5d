/*
 * --trace python: finds CPython in the process, and sets the hooks once it runs. The way in is an
 * audit hook (PEP 578), which may be added before Python starts, and which no option turns off.
 */
#include <string.h>

#include "libproducer/adapters/common/binding.h"
#include "libproducer/adapters/python/hooks.h"
#include "libproducer/adapters/python/names.h"

static const struct link_map *interpreter;
static bool is_constructed;
static _Atomic bool has_started;

/* Python allocates a hook's entry, may then change its allocator, as -X dev does, and at its end
 * aborts on a block that the new one does not know. So we lend the block, and take it back. */
static max_align_t hook_entry[8];
static struct py_allocator pythons_allocator;

static void *lend_entry(void *context, size_t size)
{
    (void)context;
    return size <= sizeof hook_entry ? hook_entry : NULL;
}

static void free_all_but_entry(void *context, void *block)
{
    if (block == hook_entry)
        py.PyMem_SetAllocator(PY_RAW_DOMAIN, &pythons_allocator);
    else
        pythons_allocator.free(context, block);
}

static void stand_in_for_allocator(bool is_lending)
{
    py.PyMem_GetAllocator(PY_RAW_DOMAIN, &pythons_allocator);

    struct py_allocator ours = pythons_allocator;

    if (is_lending)
        ours.malloc = lend_entry;
    else
        ours.free = free_all_but_entry;
    py.PyMem_SetAllocator(PY_RAW_DOMAIN, &ours);
}

static void start(void)
{
    has_started = true;
    py.none = py.Py_BuildValue("");
    if (!garbage_start())
        cr_notice("Python's garbage collections are not recorded: gc.callbacks cannot be reached");
    py.PyErr_Clear();
    if (!names_start() ||
        !(py.release < PY_WITH_MONITORING ? evaluation_start(interpreter) : monitoring_start()))
        cr_notice("Python's calls are not recorded: other tools have taken all of its hooks");
    py.PyErr_Clear();
}

static int audit(const char *event, py_object *arguments, void *context)
{
    (void)arguments, (void)context;
    if (*event == 'c' && strcmp(event, "cpython._PySys_ClearAuditHooks") == 0)
        stand_in_for_allocator(false);
    else if (!has_started && (!strcmp(event, "import") || !strcmp(event, "exec")) &&
             py.Py_IsInitialized() && py.PyInterpreterState_Get() == py.PyInterpreterState_Main())
        start();
    return 0;
}

static void consider(const struct link_map *object)
{
    if (interpreter || !loaded_symbol(object, "Py_IsInitialized", NULL))
        return;

    struct adapter_work work = adapter_work_begin();

    interpreter = object;
    if (py_bind(object)) {
        stand_in_for_allocator(true);
        py.PySys_AddAuditHook(audit, NULL);
        py.PyMem_SetAllocator(PY_RAW_DOMAIN, &pythons_allocator);
    }
    adapter_work_end(work);
}

/* For a program that loads libpython with dlopen(). */
void adapter_meet(const struct link_map *object)
{
    if (is_constructed)
        consider(object);
}

__attribute__((constructor)) static void look_for_python(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
        consider(object);
    is_constructed = true;
}
