#include "libtrace/format/origin.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/format/format.h"

void origin_put(struct bytes *out, const struct origin *origin, struct origin *previous)
{
    const bool is_new = !previous->file_name || origin->path_hash != previous->path_hash ||
                        origin->build_hash != previous->build_hash;

    bytes_put_int(out, (int64_t)origin->name - previous->name);
    bytes_put_uint(out, 2 * origin->qualifier_length + is_new);
    if (is_new) {
        bytes_put_uint(out, origin->path_hash);
        bytes_put_uint(out, origin->build_hash);
        bytes_put_string(out, origin->file_name, strlen(origin->file_name));
    }
    *previous = *origin;
}

bool origin_get(struct cursor *cursor, struct origin *previous)
{
    if (!cursor_has_more(cursor))
        return false;
    previous->name += (uint32_t)cursor_int(cursor);
    const uint64_t word = cursor_below(cursor, 2ull * FORMAT_MAX_STRING);
    previous->qualifier_length = word / 2;
    if (word % 2) {
        previous->path_hash = (uint32_t)cursor_uint(cursor);
        previous->build_hash = (uint32_t)cursor_uint(cursor);
        previous->file_name = cursor_string(cursor, FORMAT_MAX_STRING);
    }
    cursor->failed |= previous->name >= FORMAT_MAX_IDS || !previous->file_name;
    return !cursor->failed;
}

struct name_owners {
    pthread_mutex_t lock;
    void *tree;
};

struct owner {
    const char *text;
    uint32_t path_hash, build_hash;
};

struct name_owners *name_owners_new(void)
{
    struct name_owners *owners = must_allocate(sizeof *owners);

    pthread_mutex_init(&owners->lock, NULL);
    return owners;
}

void name_owners_free(struct name_owners *owners)
{
    if (owners)
        tdestroy(owners->tree, free);
    free(owners);
}

static int compare_owners(const void *a, const void *b)
{
    return strcmp(((const struct owner *)a)->text, ((const struct owner *)b)->text);
}

static const struct owner *owner_of(struct name_owners *owners, const char *text)
{
    struct owner **found = tfind(&(struct owner){.text = text}, &owners->tree, compare_owners);

    return found ? *found : NULL;
}

/* A program that was rebuilt is still the same, and so is a copy of it in another place. */
static bool is_from(const struct owner *owner, const struct origin *origin)
{
    return owner->path_hash == origin->path_hash ||
           (owner->build_hash && owner->build_hash == origin->build_hash);
}

static bool take(struct name_owners *owners, const char *text, const struct origin *origin)
{
    const struct owner *earlier = owner_of(owners, text);

    if (earlier)
        return is_from(earlier, origin);
    struct owner *owner = must_allocate(sizeof *owner + strlen(text) + 1);
    *owner =
        (struct owner){strcpy((char *)(owner + 1), text), origin->path_hash, origin->build_hash};
    if (!tsearch(owner, &owners->tree, compare_owners))
        free(owner);
    return true;
}

/* Another host may have met the objects in another order, and left this one's name as it is. */
static bool take_qualified(struct name_owners *owners, char *text, char *qualifier,
                           const struct origin *origin)
{
    const char first = *qualifier;

    *qualifier = '\0';
    const struct owner *owner = owner_of(owners, text);
    if (owner && is_from(owner, origin))
        return true;
    *qualifier = first;
    return take(owners, text, origin);
}

void name_owners_claim(struct name_owners *owners, char *text, const struct origin *origin)
{
    const size_t length = strlen(text);
    char *qualifier =
        text + length - (origin->qualifier_length < length ? origin->qualifier_length : 0);

    pthread_mutex_lock(&owners->lock);
    bool is_taken = take_qualified(owners, text, qualifier, origin);
    for (unsigned tries = 1; !is_taken; tries++) {
        snprintf(qualifier, ORIGIN_QUALIFIER_BYTES + 1, tries == 1 ? " (%.80s)" : " (%.80s #%u)",
                 origin->file_name, tries);
        is_taken = take(owners, text, origin);
    }
    pthread_mutex_unlock(&owners->lock);
}
