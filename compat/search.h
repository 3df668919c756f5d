#include_next <search.h>

#if !__GLIBC_PREREQ(2, 30) && !defined(COMPAT_SEARCH_H)
#define COMPAT_SEARCH_H

static __thread struct compat_walk {
    void (*visit)(const void *node, VISIT which, void *context);
    void *context;
} compat_walk;

static inline void compat_visit(const void *node, VISIT which, int depth)
{
    (void)depth;
    compat_walk.visit(node, which, compat_walk.context);
}

static inline void twalk_r(const void *root, void (*visit)(const void *, VISIT, void *),
                           void *context)
{
    const struct compat_walk outer = compat_walk;

    compat_walk = (struct compat_walk){visit, context};
    twalk(root, compat_visit);
    compat_walk = outer;
}
#endif
