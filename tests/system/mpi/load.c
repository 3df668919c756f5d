/* load LIBRARY ARGUMENT...: runs the main() of a library that brings MPI with it, privately. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);

    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return ((int (*)(int, char **))dlsym(library, "main"))(argc - 1, argv + 1);
}
