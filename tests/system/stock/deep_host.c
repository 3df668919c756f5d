/* Loads a library with RTLD_DEEPBIND, by a name that only its own RUNPATH can find. */
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv)
{
    int when = argc > 1 && strcmp(argv[1], "lazy") == 0 ? RTLD_LAZY : RTLD_NOW;

    return !dlopen("libdeep.so", when | RTLD_DEEPBIND);
}
