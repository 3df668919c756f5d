/* The files of page/, built into the program. */
#ifndef VIEWER_ASSETS_H
#define VIEWER_ASSETS_H

struct asset {
    const char *path;
    const char *type;
    const char *text;
};

/* By a path such as "/main.js". Returns NULL if there is none. */
const struct asset *assets_find(const char *path);

#endif
