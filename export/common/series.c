/* Numbers and names the series of an export. */
#include <string.h>

#include "export/exporter.h"

struct owner {
    const char *kind;
    size_t name_length; /* Tells "load" with its kind added from a name that is "load (gauge)". */
};

uint32_t export_series(struct export *export, const char *name, const char *kind)
{
    const struct owner wanted = {kind, strlen(name)};
    g_autofree char *longer = NULL;

    if (!export->series_owners)
        export->series_owners = g_array_new(FALSE, FALSE, sizeof(struct owner));
    for (;;) {
        uint32_t number = dictionary_number(&export->series, longer ? longer : name);

        if (number == export->series_owners->len)
            g_array_append_val(export->series_owners, wanted);

        const struct owner *owner = &g_array_index(export->series_owners, struct owner, number);
        if (owner->name_length == wanted.name_length && strcmp(owner->kind, kind) == 0)
            return number;
        g_free(longer);
        longer = g_strdup_printf("%s (%s)", dictionary_text(&export->series, number), kind);
    }
}
