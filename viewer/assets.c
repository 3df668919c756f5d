#include "viewer/assets.h"

#include <string.h>

#define TYPE_html "text/html; charset=utf-8"
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

/* module.mk defines PAGE_FILES as FILE_OF(stem, extension) for each file. */
#define FILE_OF(stem, extension)                                                                   \
    __asm__(".pushsection .rodata\n"                                                               \
            "page_" #stem "_" #extension ":\n"                                                     \
            ".incbin \"viewer/page/" #stem "." #extension "\"\n"                                   \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char page_##stem##_##extension[] __attribute__((visibility("hidden")));
PAGE_FILES
#undef FILE_OF

#define FILE_OF(stem, extension)                                                                   \
    {"/" #stem "." #extension, TYPE_##extension, page_##stem##_##extension},
static const struct asset assets[] = {PAGE_FILES};

const struct asset *assets_find(const char *path)
{
    for (size_t i = 0; i < sizeof(assets) / sizeof(assets[0]); i++) {
        if (strcmp(assets[i].path, path) == 0)
            return &assets[i];
    }
    return NULL;
}
