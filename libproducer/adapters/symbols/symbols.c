#include "libproducer/adapters/symbols/symbols.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <libiberty/demangle.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_BUILD_ID_BYTES 64

struct function {
    uint64_t offset;
    uint64_t size;
    const char *name;
    bool is_global;
};

struct symbols {
    Elf *elf;
    char *path; /* Of the file with the most to tell: the object, or its separate debug file. */
    struct function *functions;
    size_t count;
    Dwarf *_Atomic idle_dwarf; /* libdw is not thread-safe, so a user takes it away. */
};

/* The file is mapped and closed: the program must not find one of its descriptors taken. */
static Elf *map_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return NULL;

    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    close(fd);
    return elf;
}

static Elf_Scn *find_section(Elf *elf, unsigned type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    }
    return NULL;
}

/* Moves on to a debug file, if it belongs to the same build. */
static bool use_debug_file(struct symbols *symbols, const char *path)
{
    Elf *debug = map_file(path);
    const void *wanted, *found;
    ssize_t size = dwelf_elf_gnu_build_id(symbols->elf, &wanted);
    bool matches = debug && size > 0 && dwelf_elf_gnu_build_id(debug, &found) == size &&
                   memcmp(wanted, found, size) == 0;
    char *copy = matches ? strdup(path) : NULL;

    if (!copy) {
        elf_end(debug);
        return false;
    }
    elf_end(symbols->elf);
    free(symbols->path);
    symbols->elf = debug;
    symbols->path = copy;
    return true;
}

static bool use_installed_debug_file(struct symbols *symbols)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(symbols->elf, &bytes);
    char id[2 * MAX_BUILD_ID_BYTES + 1], path[sizeof id + 64];

    if (size < 2 || size > MAX_BUILD_ID_BYTES)
        return false;
    for (ssize_t i = 0; i < size; i++)
        snprintf(id + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    return use_debug_file(symbols, path);
}

static void use_linked_debug_file(struct symbols *symbols)
{
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(symbols->elf, &checksum);
    char *real = link ? realpath(symbols->path, NULL) : NULL;
    char *path;

    if (real && asprintf(&path, "%.*s/%s", (int)(strrchr(real, '/') - real), real, link) > 0) {
        use_debug_file(symbols, path);
        free(path);
    }
    free(real);
}

/* Of several names for one function, the one to show sorts last. */
static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;

    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->is_global != b->is_global ? a->is_global - b->is_global : strcmp(a->name, b->name);
}

static void read_functions(struct symbols *symbols)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(symbols->elf, SHT_SYMTAB, &header);

    if (!section)
        section = find_section(symbols->elf, SHT_DYNSYM, &header);

    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    size_t count = data ? data->d_size / gelf_fsize(symbols->elf, ELF_T_SYM, 1, EV_CURRENT) : 0;

    if (!count || !(symbols->functions = calloc(count, sizeof *symbols->functions)))
        return;
    for (size_t i = 0; i < count; i++) {
        GElf_Sym symbol;

        /* An undefined symbol with a value is the address that a non-PIE program gives it. */
        if (!gelf_getsym(data, i, &symbol) || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
            !symbol.st_value)
            continue;

        const char *name = elf_strptr(symbols->elf, header.sh_link, symbol.st_name);

        if (name && *name)
            symbols->functions[symbols->count++] = (struct function){
                symbol.st_value, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) != STB_LOCAL};
    }
    qsort(symbols->functions, symbols->count, sizeof *symbols->functions, compare_functions);
}

static void close_dwarf(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);

    dwarf_end(dwarf);
    elf_end(elf);
}

static void symbols_close(struct symbols *symbols)
{
    close_dwarf(symbols->idle_dwarf);
    elf_end(symbols->elf);
    free(symbols->functions);
    free(symbols->path);
    free(symbols);
}

static struct symbols *symbols_open(const char *path)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);

    if (!symbols)
        return NULL;
    elf_version(EV_CURRENT);
    symbols->elf = map_file(path);
    symbols->path = strdup(path);
    if (!symbols->elf || !symbols->path) {
        symbols_close(symbols);
        return NULL;
    }
    if (!use_installed_debug_file(symbols))
        use_linked_debug_file(symbols);
    read_functions(symbols);
    return symbols;
}

static const struct function *function_at(const struct symbols *symbols, uint64_t offset)
{
    size_t low = 0, high = symbols->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols->functions[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;

    const struct function *before = &symbols->functions[low - 1];

    return offset == before->offset || offset - before->offset < before->size ? before : NULL;
}

struct output {
    char *text;
    size_t length;
    size_t capacity;
};

static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    size_t room = output->capacity - 1 - output->length;

    length = length < room ? length : room;
    memcpy(output->text + output->length, piece, length);
    output->length += length;
    output->text[output->length] = '\0';
}

static bool symbols_function(const struct symbols *symbols, uint64_t offset, char *text,
                             size_t capacity)
{
    const struct function *function = function_at(symbols, offset);
    struct output output = {text, 0, capacity};

    if (!function)
        return false;
    if (!cplus_demangle_v3_callback(function->name, DMGL_PARAMS | DMGL_ANSI, append, &output)) {
        output.length = 0;
        append(function->name, strcspn(function->name, "@"), &output);
    }
    return true;
}

static Dwarf *take_dwarf(struct symbols *symbols)
{
    /* [dwarf] Pairs with the exchange in symbols_line(): the last user is done with it. */
    Dwarf *dwarf = atomic_exchange_explicit(&symbols->idle_dwarf, NULL, memory_order_acquire);

    if (dwarf)
        return dwarf;

    Elf *elf = map_file(symbols->path);

    dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        elf_end(elf);
    return dwarf;
}

/* A function's entry has several rows. The first is its heading, and libdw would give the last. */
static Dwarf_Line *line_in_unit(Dwarf_Die *root, uint64_t offset)
{
    Dwarf_Lines *lines;
    size_t count;

    if (dwarf_getsrclines(root, &lines, &count) != 0)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool is_end;

        if (dwarf_lineaddr(line, &address) == 0 && address == offset &&
            dwarf_lineendsequence(line, &is_end) == 0 && !is_end)
            return line;
    }
    return dwarf_getsrc_die(root, offset);
}

/* Walks the units, since clang leaves out the index that dwarf_addrdie() needs. */
static Dwarf_Line *line_at(Dwarf *dwarf, uint64_t offset)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;

    while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        if (dwarf_haspc(&root, offset) > 0)
            return line_in_unit(&root, offset);
    }
    return NULL;
}

static bool symbols_line(struct symbols *symbols, uint64_t offset, char *text, size_t capacity)
{
    Dwarf *dwarf = take_dwarf(symbols);

    if (!dwarf)
        return false;

    Dwarf_Line *line = line_at(dwarf, offset);
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    int number = 0;
    bool found = file && dwarf_lineno(line, &number) == 0 && number > 0;

    if (found) {
        const char *slash = strrchr(file, '/');

        snprintf(text, capacity, "%s:%d", slash ? slash + 1 : file, number);
    }
    /* [dwarf] Pairs with take_dwarf(), and with itself where two threads each opened one. */
    close_dwarf(atomic_exchange_explicit(&symbols->idle_dwarf, dwarf, memory_order_acq_rel));
    return found;
}

__attribute__((visibility("default"))) const struct symbols_api SYMBOLS_API = {
    symbols_open, symbols_close, symbols_function, symbols_line};
