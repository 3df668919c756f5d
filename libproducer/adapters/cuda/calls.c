#include "libproducer/adapters/cuda/calls.h"

#include <stdio.h>
#include <string.h>

#include "libproducer/adapters/cuda/launches.h"

/* Calls are found by name, since the CUPTI in use may know more of them than our header. */
enum { MAX_CALLS = 2048, ANY = -1 };
enum { LAUNCHES = 1, WAITS = 2, FOR_STREAM = 4, PER_THREAD = 8 };

static struct call {
    cr_name name;
    unsigned does;
} calls[MAX_CALLS];

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static unsigned judge(const char *name)
{
    if (starts(name, "cuStreamSynchronize"))
        return WAITS | FOR_STREAM | (strstr(name, "_ptsz") ? PER_THREAD : 0);
    if (starts(name, "cuCtxSynchronize") || starts(name, "cuEventSynchronize"))
        return WAITS;
    /* Even an asynchronous copy to pageable memory returns only when it is done. */
    if (starts(name, "cuMemcpy"))
        return strstr(name, "Async") && !strstr(name, "toH") ? LAUNCHES : LAUNCHES | WAITS;
    if (starts(name, "cuLaunchHostFunc"))
        return 0;
    return starts(name, "cuLaunch") || starts(name, "cuGraphLaunch") || starts(name, "cuMemset")
               ? LAUNCHES
               : 0;
}

CUptiResult driver_calls_enable(CUpti_SubscriberHandle subscriber)
{
    for (CUpti_CallbackId id = 1; id < MAX_CALLS; id++) {
        const char *name = NULL;
        char plain[64];

        if (cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS ||
            !name || !judge(name))
            continue;
        /* Without _v2 and the like, as programs spell it. */
        snprintf(plain, sizeof plain, "%.*s", (int)strcspn(name, "_"), name);
        calls[id].does = judge(name);
        calls[id].name =
            cr_classify(cr_intern(plain), calls[id].does & WAITS ? CR_WAITING : CR_RUNTIME);

        /* An obsolete call may be refused without harm. */
        const CUptiResult result =
            cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
        if (result != CUPTI_SUCCESS && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
            return result;
    }
    return CUPTI_SUCCESS;
}

/* A wait for the legacy default stream is one for the other streams too. */
static int64_t awaited_stream(const struct call *call, const CUpti_CallbackData *data)
{
    if (!(call->does & FOR_STREAM))
        return ANY;

    CUstream stream = ((const cuStreamSynchronize_params *)data->functionParams)->hStream;
    const bool is_per_thread = call->does & PER_THREAD;
    uint32_t id;

    if (stream == CU_STREAM_LEGACY || (!stream && !is_per_thread) ||
        cupti.GetStreamIdEx(data->context, stream, is_per_thread, &id) != CUPTI_SUCCESS)
        return ANY;
    return id;
}

static void begin_wait(const struct call *call, const CUpti_CallbackData *data)
{
    const struct adapter_work work = adapter_work_begin();
    const int64_t stream = awaited_stream(call, data);
    uint32_t device;
    const bool has_device = cupti.GetDeviceId(data->context, &device) == CUPTI_SUCCESS;

    adapter_work_end(work);
    EMIT(BEGIN, call->name, CR_FIELDS_GPU_WAIT,
         {.u = call->does & LAUNCHES ? data->correlationId : 0},
         {.i = has_device ? (int64_t)device : ANY}, {.i = stream});
}

void CUPTIAPI driver_calls_take(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void *data)
{
    const CUpti_CallbackData *site = data;

    (void)unused;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= MAX_CALLS || !calls[id].does)
        return;

    const struct call *call = &calls[id];
    if (site->callbackSite == CUPTI_API_EXIT) {
        cr_end(call->name);
        return;
    }
    if (call->does & WAITS)
        begin_wait(call, site);
    else
        EMIT(BEGIN, call->name, CR_FIELDS_GPU_LAUNCH, {.u = site->correlationId});
    if (call->does & LAUNCHES)
        launches_add(site->correlationId, cr_now());
}
