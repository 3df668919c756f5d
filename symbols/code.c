#include "symbols/code.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "symbols/extents.h"
#include "symbols/guard.h"
#include "symbols/inlines.h"
#include "symbols/machine.h"
#include "symbols/names.h"

_Static_assert(CODE_MAX_FRAMES == INLINES_MAX_CALLS + 1, "a function and its inlined calls");

struct code {
    int error;
    bool has_crashed;                     /* Then its memory cannot be trusted, and is not freed. */
    bool has_cfi, has_names, has_extents; /* Each is read when it is first needed. */
    struct object_identity identity;
    struct object_file loaded;
    void *image; /* Of the vDSO, which has no file. */
    Dwarf_CFI *cfi;
    struct object_names names; /* Its file is the debug file, or else `loaded` on loan. */
    struct functions extents;
    struct inlines_memory inlines;
};

struct request {
    struct code *code;
    int pid;
    uint64_t offset, size;
    struct unwind_rule *rule;
    struct code_frame *frames;
    size_t frame_count;
};

static struct {
    struct symbols_answer function;
    char file[PATH_MAX];
} texts[CODE_MAX_FRAMES];

static bool has_debug_file(const struct code *code)
{
    return code->has_names && code->names.file.elf != code->loaded.elf;
}

static bool was_overwritten(const struct code *code)
{
    return (code->loaded.fd >= 0 && object_was_overwritten(&code->loaded)) ||
           (has_debug_file(code) && object_was_overwritten(&code->names.file));
}

static bool carry_out(void (*work)(void *), struct request *request)
{
    struct code *code = request->code;

    if (!code->error && was_overwritten(code))
        code->error = ESTALE;
    if (!code->error && !guard_run(work, request)) {
        code->error = ENOEXEC;
        code->has_crashed = true;
    }
    return !code->error;
}

static void open_loaded(void *argument)
{
    const struct request *request = argument;
    struct code *code = request->code;
    const void *build_id;

    code->error = -object_open_loaded(&code->loaded, &code->identity, request->pid);
    if (code->error)
        return;
    if (elf_kind(code->loaded.elf) != ELF_K_ELF) {
        code->error = ENOEXEC;
        return;
    }
    const ssize_t size = dwelf_elf_gnu_build_id(code->loaded.elf, &build_id);
    if (size > 0 && size <= SYMBOLS_MAX_BUILD_ID_BYTES) {
        code->identity.build_id_size = size;
        memcpy(code->identity.build_id, build_id, size);
    }
}

static struct code *code_new(const struct object_identity *identity)
{
    struct code *code = calloc(1, sizeof *code);

    if (!code)
        return NULL;
    code->identity = *identity;
    code->loaded.fd = -1;
    snprintf(code->names.file_name, sizeof code->names.file_name, "%s", basename(identity->path));
    return code;
}

struct code *code_open(const struct object_identity *identity, int pid)
{
    struct code *code = code_new(identity);

    if (code)
        carry_out(open_loaded, &(struct request){.code = code, .pid = pid});
    return code;
}

/* All 64-bit processes of a host have the same one. */
struct code *code_open_vdso(void)
{
    const Elf64_Ehdr *ours = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const size_t size = ours ? ours->e_shoff + (size_t)ours->e_shnum * ours->e_shentsize : 0;
    struct code *code = code_new(&(struct object_identity){.path = "[vdso]"});

    if (!code)
        return NULL;
    elf_version(EV_CURRENT);
    if (size && (code->image = malloc(size)))
        code->loaded.elf = elf_memory(memcpy(code->image, ours, size), size);
    code->error = code->loaded.elf ? 0 : ENOENT;
    return code;
}

static void free_contents(void *argument)
{
    struct code *code = argument;

    if (!has_debug_file(code))
        code->names.file = (struct object_file){.fd = -1};
    names_close(&code->names);
    functions_free(&code->extents);
    if (code->cfi)
        dwarf_cfi_end(code->cfi);
    object_close(&code->loaded);
}

void code_close(struct code *code)
{
    if (code->has_crashed) {
        if (has_debug_file(code))
            object_close(&(struct object_file){.fd = code->names.file.fd});
        object_close(&(struct object_file){.fd = code->loaded.fd});
    } else {
        guard_run(free_contents, code);
    }
    free(code->image);
    free(code);
}

int code_error(const struct code *code)
{
    return code->error;
}

static void find_offset(void *argument)
{
    struct request *request = argument;
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(request->code->loaded.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset < request->offset + request->size &&
            request->offset < segment.p_offset + segment.p_filesz) {
            request->offset += segment.p_vaddr - segment.p_offset;
            return;
        }
    }
}

uint64_t code_offset_of(struct code *code, uint64_t file_position, uint64_t size)
{
    struct request request = {.code = code, .offset = file_position, .size = size};

    carry_out(find_offset, &request);
    return request.offset;
}

static struct object_names *names_of(struct code *code)
{
    struct object_file debug;

    if (!code->has_names)
        code->names.file =
            object_open_debug(&debug, &code->identity, code->loaded.elf) ? debug : code->loaded;
    code->has_names = true;
    return &code->names;
}

static Elf_Scn *section_called(Elf *elf, const char *wanted)
{
    for (struct section section = {0}; object_next_section(elf, &section);)
        if (strcmp(section.name, wanted) == 0)
            return section.handle;
    return NULL;
}

static bool is_in_plt(Elf *elf, uint64_t offset)
{
    for (struct section section = {0}; object_next_section(elf, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR &&
            offset - section.header.sh_addr < section.header.sh_size)
            return strncmp(section.name, ".plt", 4) == 0 || strcmp(section.name, ".iplt") == 0;
    return false;
}

/* The instructions from this offset to the end of their segment, or NULL. */
static const char *bytes_at(const struct code *code, uint64_t offset, size_t *size)
{
    size_t file_size;
    const char *file = elf_rawfile(code->loaded.elf, &file_size);
    GElf_Phdr segment;

    for (int i = 0; file && gelf_getphdr(code->loaded.elf, i, &segment); i++) {
        const uint64_t into = offset - segment.p_vaddr;

        if (segment.p_type == PT_LOAD && into < segment.p_filesz && segment.p_offset <= file_size &&
            segment.p_filesz <= file_size - segment.p_offset) {
            *size = segment.p_filesz - into;
            return file + segment.p_offset + into;
        }
    }
    return NULL;
}

/* A return address arrives less one. */
static struct unwind_rule *rule_in_vdso(const struct code *code, uint64_t offset)
{
    size_t size;
    const char *bytes = code->image ? bytes_at(code, (offset + 1) & ~3ull, &size) : NULL;

    return bytes ? rule_for_signal_return(bytes, size) : NULL;
}

/* Every goroutine seems to be called by this function, and Go's own rules do not end there. */
static struct unwind_rule *rule_at_start_of_goroutine(struct code *code, uint64_t offset)
{
    const struct function *function = names_function_at(names_of(code), offset);

    return function && (strcmp(function->symbol, "runtime.goexit") == 0 ||
                        strcmp(function->symbol, "runtime.goexit.abi0") == 0)
               ? rule_for_outermost()
               : NULL;
}

static struct unwind_rule *rule_without_cfi(struct code *code, const GElf_Ehdr *header,
                                            uint64_t offset)
{
    enum { ENTRY_CODE_BYTES = 64 }; /* The dynamic linker does not describe its first lines. */

    if (header->e_entry && offset - header->e_entry < ENTRY_CODE_BYTES &&
        strncmp(code->names.file_name, "ld-", 3) == 0)
        return rule_for_outermost();
    if (is_in_plt(code->loaded.elf, offset))
        return rule_for_stub();
    /* Go keeps frame pointers instead. Elsewhere that guess could skip callers. */
    if (section_called(code->loaded.elf, ".gopclntab") || code->image)
        return rule_for_frame_pointer();
    const struct function *function = names_function_at(names_of(code), offset);
    size_t size;
    const char *bytes = function ? bytes_at(code, function->offset, &size) : NULL;
    return bytes ? rule_from_prologue(bytes, size, offset - function->offset) : NULL;
}

static void find_rule(void *argument)
{
    struct request *request = argument;
    struct code *code = request->code;
    const uint64_t offset = request->offset;
    GElf_Ehdr header;

    if (!gelf_getehdr(code->loaded.elf, &header) || header.e_machine != MACHINE)
        return;
    if (!code->has_cfi)
        code->cfi = dwarf_getcfi_elf(code->loaded.elf);
    code->has_cfi = true;
    request->rule = rule_in_vdso(code, offset)
                        ?: rule_from_cfi(code->cfi, offset)
                        ?: rule_at_start_of_goroutine(code, offset)
                        ?: rule_from_cfi(dwarf_getcfi(names_dwarf(names_of(code))), offset)
                        ?: rule_without_cfi(code, &header, offset);
}

struct unwind_rule *code_rule(struct code *code, uint64_t offset)
{
    struct request request = {.code = code, .offset = offset};

    carry_out(find_rule, &request);
    return request.rule;
}

static uint64_t start_of_function(struct code *code, uint64_t offset)
{
    const struct function *function = names_function_at(names_of(code), offset);
    Elf *elf = code->loaded.elf;

    if (function)
        return function->offset;
    if (!code->has_extents)
        code->extents = extents_read(elf, section_called(elf, ".eh_frame"));
    code->has_extents = true;
    function = functions_find(&code->extents, offset);
    return function ? function->offset : offset;
}

static void name_by_offset(const struct code *code, uint64_t offset)
{
    snprintf(texts[0].function.text, sizeof texts[0].function.text, "%s+%#" PRIx64,
             code->names.file_name, offset);
}

static void name_function(struct code *code, uint64_t start, uint64_t offset)
{
    struct symbols_answer *answer = &texts[0].function;
    const struct function *function = names_function_at(&code->names, start);

    answer->text[0] = '\0';
    /* A symbol without a size, as in assembly code, reaches as far as its unwind rules. */
    if (function && (!function->size || offset - function->offset < function->size))
        names_of_function(&code->names, start, answer);
    if (answer->text[0])
        return;
    if (is_in_plt(code->loaded.elf, offset))
        snprintf(answer->text, sizeof answer->text, "%s@plt", code->names.file_name);
    else
        name_by_offset(code, start);
}

static void find_frames(void *argument)
{
    struct request *request = argument;
    struct code *code = request->code;
    const uint64_t start = start_of_function(code, request->offset);
    struct inlined_calls calls;

    name_function(code, start, request->offset);
    inlines_find(names_dwarf(&code->names), &code->inlines, start, request->offset, &calls);
    for (size_t i = 0; i <= calls.count; i++) {
        struct symbols_answer *function = &texts[i].function;
        const struct source_line line = calls.lines[i];

        if (i) {
            char *name = inlines_name(&calls.callees[i - 1]);

            if (!name)
                break;
            names_write_shortened(name, function->text, sizeof function->text);
            free(name);
        }
        if (line.path && line.path[0] != '/' && calls.folder && calls.folder[0] == '/')
            snprintf(texts[i].file, sizeof texts[i].file, "%s/%s", calls.folder, line.path);
        else
            snprintf(texts[i].file, sizeof texts[i].file, "%s", line.path ?: "");
        request->frames[request->frame_count++] =
            (struct code_frame){function->text, line.path ? texts[i].file : NULL, line.number};
    }
}

size_t code_frames(struct code *code, uint64_t offset, struct code_frame frames[CODE_MAX_FRAMES])
{
    struct request request = {.code = code, .offset = offset, .frames = frames};

    if (carry_out(find_frames, &request))
        return request.frame_count;
    name_by_offset(code, offset);
    frames[0] = (struct code_frame){.function = texts[0].function.text};
    return 1;
}
