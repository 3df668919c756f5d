/* A libcupti without a GPU, built on the real headers, that behaves as they document. */
#include "tests/system/gpu/cupti_double.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BUFFERS = 4096, DEVICE = 1 };

/* The adapter reads every release's records as those of CUDA 11.0. The tests show that for the
 * newest, and these for the ones between. */
#define SAME(old, later, member)                                                                   \
    _Static_assert(                                                                                \
        offsetof(CUpti_Activity##old, member) == offsetof(CUpti_Activity##later, member), #later)
#define SAME_WORK(old, later, last)                                                                \
    SAME(old, later, start);                                                                       \
    SAME(old, later, streamId);                                                                    \
    SAME(old, later, correlationId);                                                               \
    SAME(old, later, last)
SAME_WORK(Kernel5, Kernel8, graphId);
SAME_WORK(Kernel5, Kernel9, graphId);
SAME_WORK(Memcpy3, Memcpy5, bytes);

#define NAMED(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
static const char *const names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    NAMED(cuLaunchKernel),   NAMED(cuGraphLaunch),       NAMED(cuMemcpyHtoDAsync_v2),
    NAMED(cuMemcpyDtoH_v2),  NAMED(cuMemcpyPeerAsync),   NAMED(cuMemsetD8Async),
    NAMED(cuCtxSynchronize), NAMED(cuStreamSynchronize), NAMED(cuMemAlloc_v2),
};

static struct buffer {
    uint8_t *bytes;
    size_t size, used, most_records;
    uint64_t finished_at;
} buffers[MAX_BUFFERS];
static size_t buffer_count, dropped;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc read_clock;
static bool is_call_enabled[CUPTI_DRIVER_TRACE_CBID_SIZE], is_kind_enabled[256];
static uint32_t last_id;
_Atomic int double_is_stuck;

void double_init(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;

    if (library)
        ((int (*)(void))dlsym(library, "InitializeInjection"))();
}

uint64_t double_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return read_clock ? read_clock() : now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void call_back(CUpti_CallbackId id, CUpti_ApiCallbackSite site, const void *parameters)
{
    const CUpti_CallbackData data = {site, names[id], parameters, .correlationId = last_id};

    if (callback && is_call_enabled[id])
        callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

uint32_t double_enter(CUpti_CallbackId id, const void *parameters)
{
    last_id++;
    call_back(id, CUPTI_API_ENTER, parameters);
    return last_id;
}

void double_exit(CUpti_CallbackId id)
{
    call_back(id, CUPTI_API_EXIT, NULL);
}

static struct buffer *buffer_with_room(void)
{
    struct buffer *last = buffer_count ? &buffers[buffer_count - 1] : NULL, next = {0};

    if (last && last->used + sizeof(union record) <= last->size &&
        (!last->most_records || last->used < last->most_records * sizeof(union record)))
        return last;
    if (buffer_count < MAX_BUFFERS)
        request(&next.bytes, &next.size, &next.most_records);
    if (!next.bytes)
        return NULL;
    if ((uintptr_t)next.bytes % ACTIVITY_RECORD_ALIGNMENT)
        abort();
    buffers[buffer_count] = next;
    return &buffers[buffer_count++];
}

void double_add(const union record *record, uint64_t end)
{
    if (!is_kind_enabled[record->any.kind])
        return;
    pthread_mutex_lock(&lock);

    struct buffer *buffer = buffer_with_room();
    if (buffer) {
        memcpy(buffer->bytes + buffer->used, record, sizeof *record);
        buffer->used += sizeof *record;
        buffer->finished_at = end > buffer->finished_at ? end : buffer->finished_at;
    }
    dropped += !buffer;
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    size_t kept = 0;

    while (double_is_stuck == 2)
        pause();
    pthread_mutex_lock(&lock);
    for (const struct buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++) {
        if (!double_is_stuck &&
            (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || buffer->finished_at <= double_now()))
            complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
        else
            buffers[kept++] = *buffer;
    }
    buffer_count = kept;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;

    *record = (CUpti_Activity *)next;
    return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&lock);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    const char *other = getenv("DOUBLE_VERSION");

    *version = other ? (uint32_t)atoi(other) : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_SUCCESS ? "CUPTI_SUCCESS" : "an error of the double";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    (void)data;
    if (callback || getenv("DOUBLE_IS_HELD"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    callback = function;
    *handle = (CUpti_SubscriberHandle)&callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    (void)handle;
    callback = NULL;
    memset(is_call_enabled, 0, sizeof is_call_enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (!handle || domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    is_call_enabled[id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE ? names[id]
                                                                                      : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device)
{
    (void)context;
    *device = DEVICE;
    return CUPTI_SUCCESS;
}

/* A stream's handle points to its id. */
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
    (void)context, (void)per_thread;
    *id = *(const uint32_t *)stream;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    request = on_request;
    complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
    if (!memchr(is_kind_enabled, true, sizeof is_kind_enabled))
        read_clock = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    is_kind_enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    is_kind_enabled[kind] = false;
    return CUPTI_SUCCESS;
}
