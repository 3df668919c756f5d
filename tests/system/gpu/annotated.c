/* Every form of NVTX's marks and ranges. It prints what push and pop return. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SAYING(text, ...)                                                                          \
    (&(nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,                         \
                              .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = (text),     \
                              __VA_ARGS__})
#define PAYLOAD(type, member, value)                                                               \
    .payloadType = NVTX_PAYLOAD_TYPE_##type, .payload.member = (value)

static pthread_barrier_t named;
static uint32_t other_tid;
static nvtxRangeId_t handed_over;

static void *other(void *unused)
{
    other_tid = (uint32_t)syscall(SYS_gettid);
    pthread_barrier_wait(&named);
    pthread_barrier_wait(&named);
    nvtxRangeEnd(handed_over);
    return unused;
}

static void marks(nvtxDomainHandle_t domain)
{
    nvtxEventAttributes_t registered = *SAYING(NULL, .category = 0);

    nvtxMarkA("plain");
    nvtxMarkW(L"wide \u00e9\u4e16\U0001F600");
    nvtxMarkA(NULL);
    nvtxMarkEx(SAYING("u64", .category = 3, PAYLOAD(UNSIGNED_INT64, ullValue, 1ull << 40)));
    nvtxMarkEx(SAYING("i64", PAYLOAD(INT64, llValue, -5)));
    nvtxMarkEx(SAYING("double", PAYLOAD(DOUBLE, dValue, 0.25)));
    nvtxMarkEx(SAYING("u32", PAYLOAD(UNSIGNED_INT32, uiValue, 4000000000u)));
    nvtxMarkEx(SAYING("i32", PAYLOAD(INT32, iValue, -7)));
    nvtxMarkEx(SAYING("float", PAYLOAD(FLOAT, fValue, 1.5f)));
    registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxDomainMarkEx(domain, &registered);
    registered.message.registered = nvtxDomainRegisterStringW(domain, L"registered wide");
    nvtxDomainMarkEx(domain, &registered);
}

static int number_steps(int count)
{
    char text[32];

    for (int i = 0; i <= count; i++) {
        snprintf(text, sizeof text, "step %d of %d", i % count, count);
        nvtxMarkA(text);
    }
    nvtxMarkA("last");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return number_steps(atoi(argv[1]));

    nvtxDomainHandle_t domain = nvtxDomainCreateA("lib");
    pthread_t thread;

    nvtxNameOsThreadA((uint32_t)getpid(), "driver");
    marks(domain);
    printf("%d", nvtxRangePop() < 0);
    printf(" %d", nvtxRangePushA("outer"));
    printf(" %d", nvtxRangePushW(L"inner"));
    printf(" %d", nvtxDomainRangePushEx(domain, SAYING("across", PAYLOAD(INT64, llValue, 42))));
    printf(" %d", nvtxRangePop());
    printf(" %d", nvtxDomainRangePop(nvtxDomainCreateW(L"lib")));
    for (int i = 0; i < 300; i++)
        nvtxRangePushA("deep");
    for (int i = 0; i < 300; i++)
        nvtxRangePop();
    nvtxMarkA("still in outer");
    printf(" %d\n", nvtxRangePop());

    const nvtxRangeId_t first = nvtxDomainRangeStartEx(domain, SAYING("first", .category = 2));
    handed_over = nvtxRangeStartW(L"handed over");
    nvtxDomainRangeEnd(domain, first);
    nvtxRangeEnd(first);
    nvtxRangeEnd(12345);
    pthread_barrier_init(&named, NULL, 2);
    pthread_create(&thread, NULL, other, NULL);
    pthread_barrier_wait(&named);
    nvtxNameOsThreadW(other_tid, L"helper");
    pthread_barrier_wait(&named);
    return pthread_join(thread, NULL);
}
