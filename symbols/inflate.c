#include "symbols/inflate.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "symbols/object.h"

enum { LARGEST_RATIO = 1032, USUAL_RATIO = 8, ALIGNMENT = 16 };

static bool is_about_variables_or_macros(const char *name)
{
    return strncmp(name, ".debug_loc", 10) == 0 || strncmp(name, ".debug_mac", 10) == 0;
}

/* 0 for a section that is not ours to decompress. */
static size_t plain_size(const struct section *section)
{
    GElf_Chdr header;

    if (!(section->header.sh_flags & SHF_COMPRESSED) || strncmp(section->name, ".debug_", 7) != 0 ||
        !gelf_getchdr(section->handle, &header) || header.ch_type != ELFCOMPRESS_ZLIB ||
        header.ch_size / LARGEST_RATIO > section->header.sh_size)
        return 0;
    return header.ch_size;
}

static void replace_data(Elf *elf, struct section *section, char *plain, size_t size,
                         struct libdeflate_decompressor *decompressor)
{
    /* Which of these libdw reads depends on its release. */
    Elf_Data *raw = elf_rawdata(section->handle, NULL), *data = elf_getdata(section->handle, NULL);
    const size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);

    if (!raw || !data || raw->d_size < skipped ||
        libdeflate_zlib_decompress(decompressor, (char *)raw->d_buf + skipped,
                                   raw->d_size - skipped, plain, size, NULL) != LIBDEFLATE_SUCCESS)
        return;
    section->header.sh_flags &= ~SHF_COMPRESSED;
    if (!gelf_update_shdr(section->handle, &section->header))
        return;
    raw->d_buf = data->d_buf = plain;
    raw->d_size = data->d_size = size;
    raw->d_type = data->d_type = ELF_T_BYTE;
}

struct inflated inflate_sections(Elf *elf)
{
    size_t size = 0, packed_size = 0;

    for (struct section section = {0}; object_next_section(elf, &section);) {
        if (is_about_variables_or_macros(section.name)) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        } else if (plain_size(&section)) {
            size += roundup(plain_size(&section), ALIGNMENT);
            packed_size += section.header.sh_size;
        }
    }
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return (struct inflated){0};
    /* Quicker than a fault for each page. A damaged header may promise far too much. */
    madvise(bytes, MIN(size, packed_size * USUAL_RATIO), MADV_POPULATE_WRITE);

    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    size_t at = 0;
    for (struct section section = {0}; decompressor && object_next_section(elf, &section);) {
        const size_t its_size = section.header.sh_type == SHT_NOBITS ? 0 : plain_size(&section);

        if (its_size && its_size <= size - at) {
            replace_data(elf, &section, bytes + at, its_size, decompressor);
            at += roundup(its_size, ALIGNMENT);
        }
    }
    libdeflate_free_decompressor(decompressor);
    return (struct inflated){bytes, size};
}

void inflated_free(struct inflated *inflated)
{
    if (inflated->bytes)
        munmap(inflated->bytes, inflated->size);
}
