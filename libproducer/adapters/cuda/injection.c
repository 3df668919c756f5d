/* Starts when the driver calls, and stops at exit or when the program wants CUPTI for itself. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "libproducer/adapters/cuda/calls.h"
#include "libproducer/adapters/cuda/recorder.h"

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

static CUpti_SubscriberHandle subscriber;
static _Atomic pid_t subscribed_in;
static atomic_bool is_taken; /* By the program. */
static atomic_bool has_let_go;

/* A clock cannot be unregistered. So for CUPTI's next client, this one turns into the default. */
static uint64_t CUPTIAPI read_clock(void)
{
    struct timespec now;

    if (!atomic_load_explicit(&has_let_go, memory_order_relaxed))
        return cr_now();
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void say_held(void)
{
    library_say("another profiler holds CUPTI, so the GPU is not traced. Run without Nsight, "
                "cuda-gdb or the program's own profiler");
}

static void say_failure(CUptiResult result)
{
    const char *text = NULL;

    cupti.GetResultString(result, &text);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        say_held();
    else if (result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_UNKNOWN)
        library_say("CUPTI cannot start (%s): there is no GPU, or its driver is older than this "
                    "CUPTI. The GPU is not traced",
                    text ? text : "no reason");
    else
        library_say("CUPTI cannot start (%s), so the GPU is not traced", text ? text : "no reason");
}

static void let_go(void)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        cupti.ActivityDisable(kinds[i]);
    recorder_finish();
    cupti.Unsubscribe(subscriber);
    atomic_store_explicit(&has_let_go, true, memory_order_relaxed);
}

/* CUPTI wants the clock before any kind of record is enabled. */
static CUptiResult enable(void)
{
    CUptiResult result = cupti.ActivityRegisterTimestampCallback(read_clock);

    result = result ?: cupti.ActivityRegisterCallbacks(recorder_lend, recorder_take_back);
    for (size_t i = 0; i < COUNT(kinds); i++)
        result = result ?: cupti.ActivityEnable(kinds[i]);
    return result ?: driver_calls_enable(subscriber);
}

static void start(void)
{
    if (atomic_load(&is_taken)) {
        say_held();
        return;
    }
    if (!library_open())
        return;

    /* Subscribing first is how clients of CUPTI learn of each other. */
    CUptiResult result = cupti.Subscribe(&subscriber, driver_calls_take, NULL);
    if (result != CUPTI_SUCCESS) {
        say_failure(result);
        return;
    }
    result = recorder_start() ? enable() : CUPTI_ERROR_OUT_OF_MEMORY;
    if (result != CUPTI_SUCCESS) {
        say_failure(result);
        let_go();
        return;
    }
    /* [subscribed] Pairs with the exchange in give_way(). */
    atomic_store(&subscribed_in, getpid());
    /* Registered after CUPTI's own handlers, so that it runs before them. */
    atexit(recorder_finish);
}

EXPORT int InitializeInjection(void);

/* The driver calls this in cuInit(), because of CUDA_INJECTION64_PATH. */
int InitializeInjection(void)
{
    static atomic_flag has_run = ATOMIC_FLAG_INIT;

    if (cr_attached() && !atomic_flag_test_and_set(&has_run)) {
        const struct adapter_work work = adapter_work_begin();

        start();
        adapter_work_end(work);
    }
    return 1;
}

/* The workers that Python forks end like this, without the handlers of atexit(). */
WRAPPER(void, _exit, (int status))
{
    recorder_finish();
    NEXT(_exit)(status);
}

WRAPPER(void, _Exit, (int status))
{
    recorder_finish();
    NEXT(_Exit)(status);
}

/* ---- The program's own use of CUPTI, which has one client at a time ---- */

/* Returns CUPTI's function. */
static void *give_way(const char *symbol, const void *caller)
{
    const bool is_program = !adapter_is_busy();
    const struct adapter_work work = adapter_work_begin();
    void *function = library_function(symbol, caller);

    if (function && is_program) {
        atomic_store(&is_taken, true);
        /* [subscribed] Pairs with the store in start(). */
        if (atomic_exchange(&subscribed_in, 0) == getpid()) {
            let_go();
            library_say("the program's own profiler has taken CUPTI, so the GPU is not traced from "
                        "here on");
        }
    }
    adapter_work_end(work);
    return function;
}

#define GIVES_WAY(symbol, parameters, arguments)                                                   \
    DEFINE_AS(CUptiResult, symbol, parameters)                                                     \
    {                                                                                              \
        __typeof__(&wrap_##symbol) function = give_way(#symbol, __builtin_return_address(0));      \
                                                                                                   \
        return function ? function arguments : CUPTI_ERROR_NOT_INITIALIZED;                        \
    }

GIVES_WAY(cuptiSubscribe, (void *handle, void *callback, void *data), (handle, callback, data))
GIVES_WAY(cuptiSubscribe_v2, (void *handle, void *callback, void *data, void *options),
          (handle, callback, data, options))
GIVES_WAY(cuptiActivityRegisterCallbacks, (void *request, void *complete), (request, complete))
/* PyTorch's profiler begins with this. Our last records would get their times from its clock. */
GIVES_WAY(cuptiActivityRegisterTimestampCallback, (void *clock), (clock))
GIVES_WAY(cuptiFinalize, (void), ())
