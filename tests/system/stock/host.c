/* Follows its arguments: "local PATH" or "global PATH" loads plugin.c, "cd PATH" changes folder,
 * and "run N" and "close N" act on the Nth library loaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *libraries[16] = {NULL};
    int count = 0;

    for (int i = 1; i + 1 < argc; i += 2) {
        const char *verb = argv[i], *word = argv[i + 1];

        if (strcmp(verb, "run") == 0) {
            printf("%d\n", ((int (*)(void))dlsym(libraries[atoi(word)], "plugin_run"))());
        } else if (strcmp(verb, "close") == 0) {
            dlclose(libraries[atoi(word)]);
        } else if (strcmp(verb, "cd") == 0) {
            if (chdir(word) != 0)
                return 1;
        } else {
            libraries[count++] = dlopen(word, RTLD_NOW | (verb[0] == 'g' ? RTLD_GLOBAL : 0));
        }

        const char *error = dlerror();

        /* LLVM's runtime leaves its own search for offloading there, traced or not. */
        if (error && !strstr(error, "omp_target_") && !strstr(error, "_Offload_"))
            return puts(error) != 0;
    }
    return 0;
}
