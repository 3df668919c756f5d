/* Loads the libpython that it is given, as a plug-in host would, and runs a little Python. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *python = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : 0;

    if (!python)
        return 2;
    for (int round = 0; round < 2; round++) {
        ((void (*)(void))dlsym(python, "Py_Initialize"))();
        if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))("def f(): pass\nf()"))
            return 1;
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
    }
    return 0;
}
