/* Each program or library that uses NVTX has its own table of functions, and asks us to fill it. */
#include "libproducer/adapters/nvtx/ranges.h"

#include "libproducer/adapters/nvtx/thread_names.h"

static struct annotation plain(const char *text)
{
    return (struct annotation){.name = names_in(NULL, text)};
}

static struct annotation wide(const wchar_t *text)
{
    return (struct annotation){.name = names_in_wide(NULL, text)};
}

/* The functions have the names that NVTX gives their places. */

static void DomainMarkEx(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    ranges_mark(names_annotation(domain, given));
}

static void MarkEx(const nvtxEventAttributes_t *given)
{
    DomainMarkEx(NULL, given);
}

static void MarkA(const char *text)
{
    ranges_mark(plain(text));
}

static void MarkW(const wchar_t *text)
{
    ranges_mark(wide(text));
}

static nvtxRangeId_t DomainRangeStartEx(nvtxDomainHandle_t domain,
                                        const nvtxEventAttributes_t *given)
{
    return ranges_start(names_annotation(domain, given));
}

static nvtxRangeId_t RangeStartEx(const nvtxEventAttributes_t *given)
{
    return DomainRangeStartEx(NULL, given);
}

static nvtxRangeId_t RangeStartA(const char *text)
{
    return ranges_start(plain(text));
}

static nvtxRangeId_t RangeStartW(const wchar_t *text)
{
    return ranges_start(wide(text));
}

static void DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    ranges_end(id);
}

static int DomainRangePushEx(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    return ranges_push(domain, names_annotation(domain, given));
}

static int RangePushEx(const nvtxEventAttributes_t *given)
{
    return DomainRangePushEx(NULL, given);
}

static int RangePushA(const char *text)
{
    return ranges_push(NULL, plain(text));
}

static int RangePushW(const wchar_t *text)
{
    return ranges_push(NULL, wide(text));
}

static int RangePop(void)
{
    return ranges_pop(NULL);
}

static void NameOsThreadW(uint32_t id, const wchar_t *text)
{
    struct narrow room;

    thread_names_give(id, names_narrow(&room, text));
}

static nvtxStringHandle_t DomainRegisterStringA(nvtxDomainHandle_t domain, const char *text)
{
    return (nvtxStringHandle_t)names_in(domain, text);
}

static nvtxStringHandle_t DomainRegisterStringW(nvtxDomainHandle_t domain, const wchar_t *text)
{
    return (nvtxStringHandle_t)names_in_wide(domain, text);
}

static nvtxDomainHandle_t DomainCreateW(const wchar_t *text)
{
    struct narrow room;

    return names_domain(names_narrow(&room, text));
}

/* The first cast has the compiler check the function against NVTX's type for it. */
#define AS(module, name, function)                                                                 \
    [NVTX_CBID_##module##_##name] =                                                                \
        (NvtxFunctionPointer)(1 ? (function) : (nvtx##name##_impl_fntype)0)
#define CORE(name) AS(CORE, name, name)
#define CORE2(name) AS(CORE2, name, name)

static const NvtxFunctionPointer core[] = {
    CORE(MarkEx),
    CORE(MarkA),
    CORE(MarkW),
    CORE(RangeStartEx),
    CORE(RangeStartA),
    CORE(RangeStartW),
    AS(CORE, RangeEnd, ranges_end),
    CORE(RangePushEx),
    CORE(RangePushA),
    CORE(RangePushW),
    CORE(RangePop),
    AS(CORE, NameOsThreadA, thread_names_give),
    CORE(NameOsThreadW),
};

static const NvtxFunctionPointer core2[] = {
    CORE2(DomainMarkEx),
    CORE2(DomainRangeStartEx),
    CORE2(DomainRangeEnd),
    CORE2(DomainRangePushEx),
    AS(CORE2, DomainRangePop, ranges_pop),
    CORE2(DomainRegisterStringA),
    CORE2(DomainRegisterStringW),
    AS(CORE2, DomainCreateA, names_domain),
    CORE2(DomainCreateW),
};

static void fill(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module,
                 const NvtxFunctionPointer *functions, unsigned count)
{
    NvtxFunctionTable table;
    unsigned size;

    if (!callbacks->GetModuleFunctionTable(module, &table, &size))
        return;
    for (unsigned i = 0; i < count && i <= size; i++) {
        if (functions[i] && table[i])
            *table[i] = functions[i];
    }
}

EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

/* After 0, NVTX's calls do nothing. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);

    if (!callbacks || !cr_attached())
        return 0;
    fill(callbacks, NVTX_CB_MODULE_CORE, core, COUNT(core));
    fill(callbacks, NVTX_CB_MODULE_CORE2, core2, COUNT(core2));
    return 1;
}
