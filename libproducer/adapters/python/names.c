#include "libproducer/adapters/python/names.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "libproducer/adapters/python/waits.h"

/* Its functions begin and end the program's own spans, which spans around them would cut. */
#define OWN_MODULE "/corering/recording.py"

/* Before Python 3.12, code tells of its end only by freeing what was attached to it. */
struct attachment {
    py_object *code;
    char qualified[]; /* Before Python 3.11, code does not know this name. Empty if we do not. */
};

/* Not on the stack, of which a thread may have little left. */
struct texts {
    char qualified[CR_MAX_NAME_BYTES], path[PATH_MAX], scratch[PATH_MAX];
    char name[CR_MAX_NAME_BYTES + PATH_MAX + 32];
};

static ssize_t attachment_index;

/* Other code may get the same address. */
static void forget(py_object *code)
{
    if (code_recall((uintptr_t)code))
        code_remember((uintptr_t)code, NULL);
}

static int watch_code(int event, py_object *code)
{
    if (event == PY_CODE_DESTROYED)
        forget(code);
    return 0;
}

static void release_attachment(void *attachment)
{
    if (attachment)
        forget(((struct attachment *)attachment)->code);
    adapter_release(attachment);
}

bool names_start(void)
{
    if (py.release >= PY_WITH_MONITORING)
        return py.PyCode_AddWatcher(watch_code) >= 0;
    attachment_index = py._PyEval_RequestCodeExtraIndex(release_attachment);
    return attachment_index >= 0;
}

/* The one that the code has already, or else a new one. NULL for want of memory. */
static const struct attachment *attach(py_object *code, const char *qualified)
{
    struct attachment *attachment = NULL;
    size_t size = strlen(qualified) + 1;

    if (py._PyCode_GetExtra(code, attachment_index, (void **)&attachment) != 0 || attachment)
        return attachment;
    attachment = adapter_allocate(sizeof *attachment + size);
    if (!attachment)
        return NULL;
    attachment->code = code;
    memcpy(attachment->qualified, qualified, size);
    if (py._PyCode_SetExtra(code, attachment_index, attachment) == 0)
        return attachment;
    adapter_release(attachment);
    return NULL;
}

/* What the compiler puts between the qualified name of this code and a name defined in it. */
static const char *joint_after(py_object *code, const char *qualified)
{
    const char *dot = strrchr(qualified, '.'), *name = dot ? dot + 1 : qualified;
    bool is_comprehension = *name == '<' && strcmp(name, "<lambda>") != 0;

    return py_integer_attribute(code, "co_flags") & PY_CODE_IS_FUNCTION && !is_comprehension
               ? ".<locals>."
               : ".";
}

/* Code runs only after the code that defines it, which has it among its constants. */
static void qualify_inner_code(py_object *code, struct texts *texts)
{
    py_object *constants = py_attribute(code, "co_consts");
    const bool is_module = strcmp(texts->qualified, "<module>") == 0;
    const char *outer = is_module ? "" : texts->qualified;
    const char *joint = is_module ? "" : joint_after(code, outer);

    for (ssize_t i = 0; constants && i < py.PyTuple_Size(constants); i++) {
        py_object *inner = py.PyTuple_GetItem(constants, i);

        if (py_type(inner) != py_type(code))
            continue;
        py_copy_attribute(inner, "co_name", texts->scratch, sizeof texts->scratch);
        snprintf(texts->name, sizeof texts->name, "%s%s%s", outer, joint, texts->scratch);
        attach(inner, texts->name);
    }
    py.Py_DecRef(constants);
}

/* The end of the path that tells a file outside sys.path from most others. */
static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (slash && strcmp(slash, "/__init__.py") == 0)
        slash = memrchr(path, '/', slash - path);
    return slash ? slash + 1 : path;
}

/* The path as `import` sees it, which is the same wherever the package is installed. */
static const char *import_path(struct texts *texts)
{
    py_object *list = py.PySys_GetObject("path");
    py_object *folders = list ? py.PyList_AsTuple(list) : NULL;
    size_t longest = 0;

    for (ssize_t i = 0; folders && i < py.PyTuple_Size(folders); i++) {
        py_copy_text(py.PyTuple_GetItem(folders, i), texts->scratch, sizeof texts->scratch);

        size_t length = strlen(texts->scratch);

        length -= length && texts->scratch[length - 1] == '/';
        if (length > longest && strncmp(texts->path, texts->scratch, length) == 0 &&
            texts->path[length] == '/')
            longest = length;
    }
    py_succeeded(folders);
    /* A script has its path as it was typed, with any "./" or "../" in it. */
    if (!longest || strstr(texts->path + longest, "./"))
        return last_part(texts->path);
    return texts->path + longest + 1;
}

static bool is_own_module(const char *path)
{
    size_t length = strlen(path);

    return length >= strlen(OWN_MODULE) && !strcmp(path + length - strlen(OWN_MODULE), OWN_MODULE);
}

static cr_name make(py_object *code, struct texts *texts)
{
    const struct attachment *attachment = NULL;

    if (py.release < PY_WITH_MONITORING && !(attachment = attach(code, "")))
        return NULL;
    if (attachment && *attachment->qualified)
        snprintf(texts->qualified, sizeof texts->qualified, "%s", attachment->qualified);
    else
        py_copy_attribute(code, py.release < PY_WITH_QUALNAME ? "co_name" : "co_qualname",
                          texts->qualified, sizeof texts->qualified);
    if (py.release < PY_WITH_QUALNAME)
        qualify_inner_code(code, texts);
    py_copy_attribute(code, "co_filename", texts->path, sizeof texts->path);

    const char *file = import_path(texts);

    snprintf(texts->name, sizeof texts->name, "%s (%s:%ld)", texts->qualified, file,
             py_integer_attribute(code, "co_firstlineno"));
    return cr_classify(cr_intern(is_own_module(texts->path) ? NULL : texts->name),
                       activity_of_function(file, texts->qualified));
}

cr_name names_make(py_object *code)
{
    struct texts *texts = adapter_allocate(sizeof *texts);
    py_object *type, *value, *traceback;
    int error = errno;

    if (!texts)
        return NULL;
    py.PyErr_Fetch(&type, &value, &traceback);

    cr_name name = make(code, texts);

    code_remember((uintptr_t)code, name);
    py.PyErr_Restore(type, value, traceback);
    adapter_release(texts);
    errno = error;
    return name;
}
