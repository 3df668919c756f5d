#include "libtrace/read/inventory.h"

#include <stdlib.h>
#include <unistd.h>

struct opening {
    bool is_known;
    int64_t origin_ns;
    uint64_t sequence, size;
};

static struct opening read_opening(int base, const char *folder, uint32_t number)
{
    uint8_t data[sizeof(struct chunk_header)];
    struct chunk_header header = {0};
    struct chunk_file file;

    if (!chunk_file_open_at(&file, base, folder, number))
        return (struct opening){0};
    bool is_known = (pread(file.fd, data, sizeof data, 0) == sizeof data &&
                     chunk_parse_header(data, sizeof data, 0, &header) == CHUNK_INTACT) ||
                    chunk_file_find_after(&file, 0, &header);
    chunk_file_close(&file);
    return (struct opening){is_known, header.origin_ns, header.sequence, file.size};
}

/* By Boyer and Moore's vote. A tie goes to the earlier file. */
static int64_t prevailing_origin(const struct opening *openings, size_t count)
{
    int64_t origin_ns = -1, lead = 0;

    for (size_t i = 0; i < count; i++) {
        if (!openings[i].is_known)
            continue;
        if (lead == 0)
            origin_ns = openings[i].origin_ns;
        lead += openings[i].origin_ns == origin_ns ? 1 : -1;
    }
    return origin_ns;
}

/* A copy of a later file is told by its successor, which fits in before it. */
static bool is_misplaced(const struct opening *opening, const struct opening *end,
                         uint64_t least_sequence)
{
    const struct opening *next = opening + 1;

    return opening->sequence < least_sequence ||
           (next < end && next->is_known && next->origin_ns == opening->origin_ns &&
            next->sequence >= least_sequence && next->sequence < opening->sequence);
}

static void add_file(struct file_list *list, uint32_t number)
{
    ARRAY_REACH(list->numbers, list->capacity, list->count);
    list->numbers[list->count++] = number;
}

bool inventory_take(struct inventory *inventory, int base, const char *folder)
{
    struct file_list all = {0}, own = {0}, strays = {0};
    uint64_t least_sequence = 0;

    inventory_free(inventory);
    if (!folder_list_at(base, folder, &all)) {
        free(all.numbers);
        return false;
    }
    struct opening *openings = must_allocate((all.count + 1) * sizeof *openings);
    for (size_t i = 0; i < all.count; i++)
        openings[i] = read_opening(base, folder, all.numbers[i]);
    inventory->origin_ns = prevailing_origin(openings, all.count);
    for (size_t i = 0; i < all.count; i++) {
        const struct opening *opening = &openings[i];
        bool is_stray =
            opening->is_known && (opening->origin_ns != inventory->origin_ns ||
                                  is_misplaced(opening, openings + all.count, least_sequence));

        add_file(is_stray ? &strays : &own, all.numbers[i]);
        if (opening->is_known && !is_stray)
            least_sequence = opening->sequence + 1;
        inventory->bytes += opening->size;
        inventory->oldest = all.numbers[0];
        inventory->newest = all.numbers[i];
        inventory->newest_bytes = opening->size;
    }
    inventory->own = own;
    inventory->strays = strays;
    free(openings);
    free(all.numbers);
    return true;
}

void inventory_free(struct inventory *inventory)
{
    free(inventory->own.numbers);
    free(inventory->strays.numbers);
    *inventory = (struct inventory){.origin_ns = -1};
}
