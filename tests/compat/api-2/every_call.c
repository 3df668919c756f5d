/* Frozen: uses all that version 2 of the API added. It records what every_call.txt lists. */
#include <corering.h>
#include <errno.h>

#if CR_API_VERSION < 2 || CR_MAX_LABEL_BYTES < 63
#error "these headers are too old"
#endif

#ifdef __cplusplus
extern "C"
#endif
    void
    task(void);

void task(void)
{
}

int main(void)
{
    errno = EDOM;
    cr_mark(cr_intern_function((const void *)task));
    cr_mark(cr_intern_function(0));
    cr_mark(cr_intern_site("nowhere", 0, 0));
    cr_mark(cr_intern_site("in no file", (const void *)0x1234, 0));
    cr_set_job(cr_job() + 7);
    cr_emit(cr_define(CR_SHAPE_SEND, CR_FIELDS_ORDER), CR_NAME("numbered"), 0, 0);
    cr_emit(cr_define(CR_SHAPE_RECEIVE, CR_FIELDS_ORDER), CR_NAME("numbered"), 0, 0);
    cr_set_thread_name(CR_GPU_RECORDER);
    cr_emit(cr_define(CR_SHAPE_MARK, CR_FIELDS_GPU_LAUNCH), CR_NAME("launch"), 0, 0);
    cr_emit(cr_define(CR_SHAPE_MARK, CR_FIELDS_GPU_WAIT), CR_NAME("wait"), 0, 0);
    cr_emit(cr_define(CR_SHAPE_MARK, CR_FIELDS_GPU_WORK), CR_NAME("work"), 0, 0);
    cr_emit(cr_define(CR_SHAPE_MARK, CR_FIELDS_RANGE), CR_NAME("range"), 0, 0);
    return errno != EDOM;
}
