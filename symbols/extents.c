#include "symbols/extents.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

/* In bytes, or 0 for an encoding that compilers do not use here. */
static size_t width_of(uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    const uint8_t *data = cie->augmentation_data;
    size_t at = 0;

    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return data[at];
        at += *letter == 'P' ? 1 + width_of(data[at]) : *letter == 'L';
    }
    return DW_EH_PE_absptr;
}

static uint64_t read_number(const uint8_t *bytes, uint8_t encoding)
{
    uint64_t number = 0;

    memcpy(&number, bytes, width_of(encoding));
    return (encoding & 15) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)number : number;
}

struct functions extents_read(Elf *elf, Elf_Scn *section)
{
    enum { SMALLEST_ENTRY = 16 };
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    struct functions extents = {0};
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next, unused;
    GElf_Shdr header;

    if (!ident || !data || !data->d_buf || !gelf_getshdr(section, &header) ||
        !(extents.items = calloc(data->d_size / SMALLEST_ENTRY + 1, sizeof *extents.items)))
        return extents;
    for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry) ||
            dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) != 0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        const uint8_t encoding = address_encoding(&common.cie), *fields = entry.fde.start;
        const size_t width = width_of(encoding);
        if (!width || (size_t)(entry.fde.end - fields) < 2 * width)
            continue;
        uint64_t start = read_number(fields, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += header.sh_addr + (fields - (const uint8_t *)data->d_buf);
        extents.items[extents.count++] =
            (struct function){.offset = start, .size = read_number(fields + width, encoding)};
    }
    if (extents.count)
        functions_sort(&extents);
    return extents;
}
