#include "symbols/functions.h"

#include <gelf.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static Elf_Scn *find_section(Elf *elf, unsigned type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

static Elf_Data *find_symbols(Elf *elf, GElf_Shdr *header)
{
    Elf_Scn *section =
        find_section(elf, SHT_SYMTAB, header) ?: find_section(elf, SHT_DYNSYM, header);

    return section ? elf_getdata(section, NULL) : NULL;
}

/* By radix, since qsort() takes longer than all else that reading a large library needs. */
void functions_sort(struct functions *functions)
{
    enum { BITS = 11, DIGITS = 1 << BITS };
    struct function *from = functions->items, *to = malloc(functions->count * sizeof *to);
    uint64_t used_bits = 0;

    if (!to)
        functions->count = 0;
    for (size_t i = 0; i < functions->count; i++)
        used_bits |= from[i].offset;
    for (int shift = 0; shift < 64 && used_bits >> shift; shift += BITS) {
        size_t starts[DIGITS + 1] = {0};

        for (size_t i = 0; i < functions->count; i++)
            starts[(from[i].offset >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < functions->count; i++)
            to[starts[(from[i].offset >> shift) % DIGITS]++] = from[i];
        functions->items = to;
        to = from;
        from = functions->items;
    }
    free(to);
}

/* gfortran makes __solver_MOD_step of the procedure step in the module solver. */
static char *fortran_demangle(const char *symbol)
{
    const char *mark = strncmp(symbol, "__", 2) == 0 ? strstr(symbol + 2, "_MOD_") : NULL;
    char *name;

    if (!mark || asprintf(&name, "%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5) < 0)
        return NULL;
    return name;
}

char *function_demangle(const char *versioned_symbol)
{
    char *symbol = strndup(versioned_symbol, strcspn(versioned_symbol, "@"));

    if (!symbol)
        return NULL;
    /* Rust comes first, because its older symbols are valid C++ too. */
    char *demangled = rust_demangle(symbol, 0)
                          ?: cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
                          ?: fortran_demangle(symbol);
    if (demangled)
        free(symbol);
    return demangled ?: symbol;
}

char *function_name(const struct function *function)
{
    return function_demangle(function->symbol);
}

/*
 * Different symbols read the same only as variants of a constructor or destructor (C1, D0, ...),
 * and in Rust, whose hashes are not shown.
 */
static bool may_be_variant(const char *symbol)
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return strncmp(symbol, "_R", 2) == 0;
    if (strstr(symbol, "17h"))
        return true;
    while ((symbol = strpbrk(symbol + 1, "CD")))
        if (symbol[1] == 'I' || (symbol[1] >= '0' && symbol[1] <= '5'))
            return true;
    return false;
}

/* Demangling all of a large program would take seconds. */
static uint64_t hash_of_name(const struct function *function)
{
    char *name = may_be_variant(function->symbol) ? function_name(function) : NULL;
    uint64_t hash = name ? XXH3_64bits(name, strlen(name))
                         : XXH3_64bits(function->symbol, strcspn(function->symbol, "@"));

    free(name);
    return hash;
}

static void link_namesakes(struct functions *functions)
{
    const size_t capacity = 2 * functions->count;
    struct {
        uint64_t hash;
        struct function *function;
    } *seen = calloc(capacity, sizeof *seen);

    for (size_t i = 0; seen && i < functions->count; i++) {
        struct function *function = &functions->items[i];
        uint64_t hash = hash_of_name(function);
        size_t at = hash % capacity;

        while (seen[at].function && seen[at].hash != hash)
            at = (at + 1) % capacity;
        if (seen[at].function) {
            function->namesake = seen[at].function->namesake;
            seen[at].function->namesake = function;
        }
        seen[at].hash = hash;
        seen[at].function = function;
    }
    free(seen);
}

static bool is_better_name(const struct function *one, const struct function *other)
{
    return (one->is_global - other->is_global ?: strcmp(one->symbol, other->symbol)) > 0;
}

static void drop_aliases(struct functions *functions)
{
    struct function *items = functions->items;
    size_t kept = 0;

    for (size_t i = 0; i < functions->count; i++) {
        if (!kept || items[kept - 1].offset != items[i].offset)
            kept++;
        else if (!is_better_name(&items[i], &items[kept - 1]))
            continue;
        items[kept - 1] = items[i];
        items[kept - 1].namesake = &items[kept - 1];
    }
    functions->count = kept;
}

struct functions functions_read(Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *data = find_symbols(elf, &header);
    size_t count = data ? data->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT) : 0;
    struct functions functions = {count ? calloc(count, sizeof *functions.items) : NULL, 0};

    for (size_t i = 0; functions.items && i < count; i++) {
        GElf_Sym symbol;

        /* An undefined symbol with a value is the address that a non-PIE program gives it. */
        if (!gelf_getsym(data, (int)i, &symbol) || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
            !symbol.st_value)
            continue;
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && *name)
            functions.items[functions.count++] =
                (struct function){symbol.st_value, symbol.st_size, name,
                                  GELF_ST_BIND(symbol.st_info) != STB_LOCAL, NULL};
    }
    if (!functions.count)
        return functions;
    functions_sort(&functions);
    drop_aliases(&functions);
    link_namesakes(&functions);
    return functions;
}

void functions_free(struct functions *functions)
{
    free(functions->items);
}

const struct function *functions_find(const struct functions *functions, uint64_t offset)
{
    size_t low = 0, high = functions->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (functions->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct function *before = &functions->items[low - 1];
    return offset == before->offset || offset - before->offset < before->size ? before : NULL;
}

char *functions_variable_name(Elf *elf, uint64_t offset)
{
    GElf_Shdr header;
    Elf_Data *data = find_symbols(elf, &header);
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || !symbol.st_value ||
            offset - symbol.st_value >= symbol.st_size)
            continue;

        const char *text = elf_strptr(elf, header.sh_link, symbol.st_name);
        char *name = text && *text ? function_demangle(text) : NULL, *part;
        if (!name || offset == symbol.st_value)
            return name;
        if (asprintf(&part, "%s+%llu", name, (unsigned long long)(offset - symbol.st_value)) < 0)
            part = NULL;
        free(name);
        return part;
    }
    return NULL;
}

/* The word that a stub of the procedure linkage table jumps through, or 0. For x86-64. */
static uint64_t word_of_stub(Elf *elf, uint64_t offset)
{
    enum { STUB_BYTES = 16, JUMP_BYTES = 6 };
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        const Elf_Data *code = elf_getdata(section, NULL);
        const uint64_t start = offset - header.sh_addr;
        if (!code || !code->d_buf || start >= code->d_size || code->d_size - start < STUB_BYTES)
            continue;

        const char *stub = (const char *)code->d_buf + start;
        size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
        int32_t distance;

        at += stub[at] == '\xf2'; /* bnd */
        memcpy(&distance, stub + at + 2, sizeof distance);
        return memcmp(stub + at, "\xff\x25", 2) == 0 ? offset + at + JUMP_BYTES + distance : 0;
    }
    return 0;
}

uint64_t functions_resolver_of_stub(Elf *elf, uint64_t offset)
{
    const uint64_t word = word_of_stub(elf, offset);
    GElf_Shdr header;
    GElf_Rela entry;

    for (Elf_Scn *section = NULL; word && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry); i++)
            if (entry.r_offset == word && GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
                return entry.r_addend;
    }
    return 0;
}
