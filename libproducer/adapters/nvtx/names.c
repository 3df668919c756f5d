#include "libproducer/adapters/nvtx/names.h"

#include <string.h>

enum { MAX_DOMAIN_BYTES = 128, NUMBERED_BITS = 13, MAX_NUMBERED = 4096 };

struct domain {
    struct domain *next;
    char text[MAX_DOMAIN_BYTES + 1];
};

static struct domain *_Atomic domains;

nvtxDomainHandle_t names_domain(const char *text)
{
    /* [domains] Pairs with the exchange below: a domain comes with its text. */
    struct domain *first = atomic_load_explicit(&domains, memory_order_acquire), *made = NULL;

    if (!text)
        return NULL;
    do {
        for (struct domain *known = first; known; known = known->next) {
            if (strncmp(known->text, text, MAX_DOMAIN_BYTES) == 0) {
                adapter_release(made);
                return (nvtxDomainHandle_t)known;
            }
        }
        made = made ? made : adapter_allocate(sizeof *made);
        if (!made)
            return NULL;
        *made = (struct domain){.next = first};
        memcpy(made->text, text, strnlen(text, MAX_DOMAIN_BYTES));
        /* [domains] Pairs with the load above. */
    } while (!atomic_compare_exchange_weak(&domains, &first, made));
    return (nvtxDomainHandle_t)made;
}

static __attribute__((noinline)) cr_name join(const struct domain *domain, const char *text)
{
    char name[MAX_DOMAIN_BYTES + CR_MAX_NAME_BYTES + 2];
    char *end = stpcpy(stpcpy(name, domain->text), ":");

    *(char *)mempcpy(end, text, strnlen(text, CR_MAX_NAME_BYTES)) = '\0';
    return cr_intern(name);
}

static cr_name intern_in(nvtxDomainHandle_t domain, const char *text)
{
    return domain ? join((const struct domain *)domain, text) : cr_intern(text);
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* Messages such as "step 51207" would fill the session's table of names, and leave no room for
 * anyone else's. So only the first few thousand different ones keep their numbers. */
static bool may_keep_numbers(const char *text)
{
    static _Atomic uint64_t hashes[1 << NUMBERED_BITS];
    static atomic_uint count;
    uint64_t hash = 0;
    bool has_digit = false;

    for (const char *at = text; *at; at++) {
        hash = 131 * hash + (unsigned char)*at;
        has_digit |= is_digit(*at);
    }
    if (!has_digit)
        return true;
    hash |= 1ull << 63;
    for (size_t i = adapter_hash(hash, NUMBERED_BITS);; i = (i + 1) % COUNT(hashes)) {
        uint64_t found = atomic_load_explicit(&hashes[i], memory_order_relaxed);

        if (!found) {
            if (atomic_load_explicit(&count, memory_order_relaxed) >= MAX_NUMBERED ||
                atomic_fetch_add_explicit(&count, 1, memory_order_relaxed) >= MAX_NUMBERED)
                return false;
            if (atomic_compare_exchange_strong_explicit(&hashes[i], &found, hash,
                                                        memory_order_relaxed, memory_order_relaxed))
                return true;
        }
        if (found == hash)
            return true;
    }
}

static __attribute__((noinline)) cr_name without_numbers(nvtxDomainHandle_t domain,
                                                         const char *text)
{
    char plain[CR_MAX_NAME_BYTES + 2], *end = plain;

    NOTICE_ONCE("4096 different NVTX messages have had numbers in them, so those of new ones are "
                "recorded as #");
    for (; *text && end <= plain + CR_MAX_NAME_BYTES; text++) {
        if (!is_digit(*text))
            *end++ = *text;
        else if (!is_digit(text[1]))
            *end++ = '#';
    }
    *end = '\0';
    return intern_in(domain, plain);
}

cr_name names_in(nvtxDomainHandle_t domain, const char *text)
{
    text = text && *text ? text : "(unnamed)";
    return may_keep_numbers(text) ? intern_in(domain, text) : without_numbers(domain, text);
}

const char *names_narrow(struct narrow *room, const wchar_t *text)
{
    char *end = room->text;

    for (; text && *text && end <= room->text + CR_MAX_NAME_BYTES; text++) {
        uint32_t code = (uint32_t)*text;

        if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            code = 0xfffd;

        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *end++ = (char)((more ? 0xff80u >> more : 0) | code >> 6 * more);
        while (more-- > 0)
            *end++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    *end = '\0';
    return room->text;
}

cr_name names_in_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    struct narrow room;

    return names_in(domain, names_narrow(&room, text));
}

static cr_name message_of(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    if (given->messageType == NVTX_MESSAGE_TYPE_REGISTERED && given->message.registered)
        return (cr_name)given->message.registered;
    if (given->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return names_in_wide(domain, given->message.unicode);
    return names_in(domain,
                    given->messageType == NVTX_MESSAGE_TYPE_ASCII ? given->message.ascii : NULL);
}

struct annotation names_annotation(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given)
{
    if (!given)
        return (struct annotation){.name = names_in(domain, NULL)};

    const cr_name name = message_of(domain, given);
    const uint32_t category = given->category;

    switch (given->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        return (struct annotation){name, category, PAYLOAD_UINT, {.u = given->payload.ullValue}};
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        return (struct annotation){name, category, PAYLOAD_UINT, {.u = given->payload.uiValue}};
    case NVTX_PAYLOAD_TYPE_INT64:
        return (struct annotation){name, category, PAYLOAD_INT, {.i = given->payload.llValue}};
    case NVTX_PAYLOAD_TYPE_INT32:
        return (struct annotation){name, category, PAYLOAD_INT, {.i = given->payload.iValue}};
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        return (struct annotation){name, category, PAYLOAD_FLOAT, {.f = given->payload.dValue}};
    case NVTX_PAYLOAD_TYPE_FLOAT:
        return (struct annotation){name, category, PAYLOAD_FLOAT, {.f = given->payload.fValue}};
    default:
        return (struct annotation){name, category, PAYLOAD_NONE, {0}};
    }
}
