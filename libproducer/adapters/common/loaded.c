#include "libproducer/adapters/common/loaded.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/adapters/common/ranges.h"

#define VERSION_HIDDEN 0x8000

const struct link_map *loaded_holding(const void *address)
{
    struct dl_find_object found;

    if (!_dl_find_object)
        return ranges_holding(address);
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static uintptr_t dynamic_value(const struct link_map *object, int tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the base to some of these, unless the section is read-only. */
static const void *dynamic_table(const struct link_map *object, int tag)
{
    uintptr_t value = dynamic_value(object, tag);

    return (const void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

static const void *at_offset(const void *entry, size_t offset)
{
    return (const char *)entry + offset;
}

const char *loaded_string(const struct link_map *object, const ElfW(Dyn) * entry)
{
    return at_offset(dynamic_table(object, DT_STRTAB), entry->d_un.d_val);
}

/* The name of a version that the object defines or needs, by its number there. */
static const char *version_name(const struct link_map *object, unsigned number)
{
    const char *strings = dynamic_table(object, DT_STRTAB);

    if (number <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *own = dynamic_table(object, DT_VERDEF); own;
         own = own->vd_next ? at_offset(own, own->vd_next) : NULL) {
        if (own->vd_ndx == number)
            return strings + ((const ElfW(Verdaux) *)at_offset(own, own->vd_aux))->vda_name;
    }
    for (const ElfW(Verneed) *file = dynamic_table(object, DT_VERNEED); file;
         file = file->vn_next ? at_offset(file, file->vn_next) : NULL) {
        for (const ElfW(Vernaux) *need = at_offset(file, file->vn_aux); need;
             need = need->vna_next ? at_offset(need, need->vna_next) : NULL) {
            if (need->vna_other == number)
                return strings + need->vna_name;
        }
    }
    return NULL;
}

static unsigned version_of(const struct link_map *object, unsigned index)
{
    const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);

    return versions ? versions[index] : VER_NDX_GLOBAL;
}

static const ElfW(Sym) * definition_at(const struct link_map *object, unsigned index,
                                       const char *symbol, const char *version)
{
    const ElfW(Sym) *entry = (const ElfW(Sym) *)dynamic_table(object, DT_SYMTAB) + index;

    if (entry->st_shndx == SHN_UNDEF ||
        !loaded_same_name(symbol, at_offset(dynamic_table(object, DT_STRTAB), entry->st_name)))
        return NULL;

    unsigned number = version_of(object, index);
    const char *defined = version_name(object, number & ~VERSION_HIDDEN);

    if (version && defined)
        return loaded_same_name(version, defined) ? entry : NULL;
    return number & VERSION_HIDDEN ? NULL : entry;
}

struct gnu_hash_table {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    ElfW(Addr) filter[]; /* Then the buckets, and each symbol's hash. */
};

const ElfW(Sym) *
    loaded_symbol(const struct link_map *object, const char *symbol, const char *version)
{
    const struct gnu_hash_table *table = dynamic_table(object, DT_GNU_HASH);
    const ElfW(Sym) *found = NULL;
    uint32_t hash = 5381;

    if (!table) {
        const uint32_t *old_table = dynamic_table(object, DT_HASH); /* [1] counts the symbols. */

        for (unsigned index = 1; old_table && !found && index < old_table[1]; index++)
            found = definition_at(object, index, symbol, version);
        return found;
    }
    for (const char *at = symbol; *at; at++)
        hash = hash * 33 + (unsigned char)*at;

    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    uint32_t index = table->bucket_count ? buckets[hash % table->bucket_count] : 0;

    while (index && !found) {
        uint32_t stored = buckets[table->bucket_count + index - table->first_symbol];

        if ((stored | 1) == (hash | 1))
            found = definition_at(object, index, symbol, version);
        index = stored & 1 ? 0 : index + 1;
    }
    return found;
}

void *loaded_address(const struct link_map *object, const char *symbol, const char *version)
{
    const ElfW(Sym) *found = object ? loaded_symbol(object, symbol, version) : NULL;

    /* Such a symbol's value is the function that chooses its address. */
    if (!found || ELF64_ST_TYPE(found->st_info) == STT_GNU_IFUNC)
        return NULL;
    return (void *)(object->l_addr + found->st_value);
}

const struct link_map *loaded_defining(const struct link_map *first, const char *symbol,
                                       const char *version)
{
    while (first && !loaded_symbol(first, symbol, version))
        first = first->l_next;
    return first;
}

static bool visit_table(const struct link_map *object, int table, int size,
                        bool (*visit)(const struct loaded_reference *reference))
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *strings = dynamic_table(object, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_table(object, table);
    size_t count = relocations ? dynamic_value(object, size) / sizeof *relocations : 0;

    /* Those that name no symbol come first, and are most of a large library's. */
    for (size_t i = table == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; i < count; i++) {
        unsigned index = ELF64_R_SYM(relocations[i].r_info);

        if (index && !relocations[i].r_addend &&
            visit(&(struct loaded_reference){object, strings + symbols[index].st_name,
                                             (void **)(object->l_addr + relocations[i].r_offset),
                                             table == DT_JMPREL, index}))
            return true;
    }
    return false;
}

bool loaded_visit_references(const struct link_map *object,
                             bool (*visit)(const struct loaded_reference *reference))
{
    return visit_table(object, DT_JMPREL, DT_PLTRELSZ, visit) ||
           visit_table(object, DT_RELA, DT_RELASZ, visit);
}

const char *loaded_version(const struct loaded_reference *reference)
{
    return version_name(reference->object,
                        version_of(reference->object, reference->index) & ~VERSION_HIDDEN);
}

bool loaded_is_optional(const struct loaded_reference *reference)
{
    const ElfW(Sym) *symbol =
        (const ElfW(Sym) *)dynamic_table(reference->object, DT_SYMTAB) + reference->index;

    return symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
}

const ElfW(Phdr) * loaded_segments(const struct link_map *object, unsigned *count)
{
    Dl_info info;
    const ElfW(Ehdr) *header = dladdr(object->l_ld, &info) ? info.dli_fbase : NULL;

    *count = header && header->e_ident[EI_MAG0] == ELFMAG0 ? header->e_phnum : 0;
    return *count ? at_offset(header, header->e_phoff) : NULL;
}

void loaded_store(const struct link_map *object, void **word, void *value)
{
    uintptr_t size = getpagesize(), page = (uintptr_t)word & -size;
    bool is_data = false, is_sealed = false;
    unsigned count;
    const ElfW(Phdr) *segments = loaded_segments(object, &count);

    for (unsigned i = 0; i < count; i++) {
        uintptr_t start = object->l_addr + segments[i].p_vaddr, stop = start + segments[i].p_memsz;

        if (page + size <= start || page >= stop)
            continue;
        is_data |= segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W;
        /* The loader makes it read-only, up to the last whole page. */
        is_sealed |= segments[i].p_type == PT_GNU_RELRO && page + size <= stop;
    }
    if (!is_data || (is_sealed && syscall(SYS_mprotect, page, size, PROT_READ | PROT_WRITE) != 0))
        return;
    *word = value;
    if (is_sealed)
        syscall(SYS_mprotect, page, size, PROT_READ);
}
