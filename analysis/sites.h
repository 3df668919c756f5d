/* Adapters name a wait after the code that makes it, as in "sleep in solve (a.c:7)". */
#ifndef ANALYSIS_SITES_H
#define ANALYSIS_SITES_H

#include <glib.h>
#include <string.h>

#define SITE_OF_LOCK "lock in "
#define SITE_OF_SLEEP "sleep in "
#define SITE_OF_SYNC "disk sync in "

/* What follows the label: "solve (a.c:7)". NULL if there is no name, or it has another label. */
static inline const char *site_after(const char *label, const char *name)
{
    return name && g_str_has_prefix(name, label) ? name + strlen(label) : NULL;
}

/* "solve", to g_free(). NULL for a site that is only an address. */
static inline char *site_function(const char *site)
{
    const char *place = g_strrstr(site, " (");

    return place ? g_strndup(site, (size_t)(place - site)) : NULL;
}

#endif
