/* Up to Python 3.11, the adapter stands in for the function that evaluates a frame (PEP 523). */
#include <pthread.h>

#include "libproducer/adapters/python/hooks.h"
#include "libproducer/adapters/python/names.h"

/* These releases no longer change. Only `code` is in the same place in all three. */
struct frame {
    void *function, *globals, *builtins;
    py_object *locals, *code;
    void *object, *previous, *instruction;
    int stack_top;
    bool is_entry;
    char is_owned_by_generator;
};

struct code_311 {
    void *header[3], *constants, *names, *exception_table;
    int flags;
};

struct function_311 {
    void *header[2], *members[14];
    uint32_t version;
};

/* The interpreter's lock guards all of these. */
static py_evaluator *next_evaluator;
static const void *function_type;
static uint32_t next_function_version = UINT32_MAX;
static unsigned deep_threads;

static THREAD_LOCAL uintptr_t stack_floor, stack_bottom;
static THREAD_LOCAL bool is_deep;

static py_evaluator evaluate_311;

static py_object *evaluate(void *thread, void *frame, int is_throw)
{
    cr_name name = name_of_code(((struct frame *)frame)->code);

    cr_begin(name);

    py_object *result = next_evaluator(thread, frame, is_throw);

    cr_end(name);
    return result;
}

/* ---- Python 3.11 ---- */

static __attribute__((noinline)) void find_stack(void)
{
    struct adapter_work work = adapter_work_begin();
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;

    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }

    const uintptr_t here = (uintptr_t)&attributes, most = 2 << 20;

    stack_bottom = (uintptr_t)bottom;
    stack_floor = here - (size && size / 2 < most ? size / 2 : most);
    adapter_work_end(work);
}

static void replace_evaluator(py_evaluator *from, py_evaluator *to)
{
    void *interpreter = py.PyInterpreterState_Main();

    if (py._PyInterpreterState_GetEvalFrameFunc(interpreter) == from)
        py._PyInterpreterState_SetEvalFrameFunc(interpreter, to);
}

/* A call takes no C stack unless someone stands in. So we step aside before a recursion that
 * would have fitted runs out of it. */
static __attribute__((noinline)) py_object *evaluate_unseen(void *thread, void *frame, int is_throw)
{
    NOTICE_ONCE("a recursion was too deep to follow in Python 3.11, so no Python call of its "
                "process was recorded until it came back");
    is_deep = true;
    deep_threads++;
    replace_evaluator(evaluate_311, next_evaluator);

    py_object *result = next_evaluator(thread, frame, is_throw);

    is_deep = false;
    if (--deep_threads == 0)
        replace_evaluator(next_evaluator, evaluate_311);
    return result;
}

/* A warm x[i] enters __getitem__ without asking us, unless the function's version is too large
 * for the instruction's 16 bits. */
static __attribute__((noinline)) void keep_subscripts_in_sight(py_object *class_locals)
{
    py_object *method = py.PyDict_GetItemString(class_locals, "__getitem__");

    if (method && py_type(method) == function_type)
        ((struct function_311 *)method)->version = next_function_version--;
}

/* The call that only makes a generator or coroutine runs none of its code. */
static bool makes_generator(const struct frame *frame)
{
    return ((const struct code_311 *)frame->code)->flags & PY_CODE_SUSPENDS &&
           !frame->is_owned_by_generator;
}

static py_object *evaluate_311(void *thread, void *frame, int is_throw)
{
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);

    if (!stack_floor)
        find_stack();
    if (is_deep || makes_generator(frame))
        return next_evaluator(thread, frame, is_throw);
    if (here < stack_floor && here >= stack_bottom)
        return evaluate_unseen(thread, frame, is_throw);

    py_object *class_locals = ((struct frame *)frame)->locals;
    py_object *result = evaluate(thread, frame, is_throw);

    if (class_locals && result)
        keep_subscripts_in_sight(class_locals);
    return result;
}

bool evaluation_start(const struct link_map *interpreter)
{
    /* The program has the type if it was linked with a copy of it. */
    const struct link_map *owner =
        loaded_symbol(_r_debug.r_map, "PyFunction_Type", NULL) ? _r_debug.r_map : interpreter;

    function_type = loaded_address(owner, "PyFunction_Type", NULL);
    next_evaluator = py._PyInterpreterState_GetEvalFrameFunc(py.PyInterpreterState_Main());
    replace_evaluator(next_evaluator, py.release == 311 ? evaluate_311 : evaluate);
    return true;
}
