// Exceptions that leave real and inlined functions. Also a library for host.c.
#include <unistd.h>

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

static __attribute__((no_instrument_function)) void here(int number)
{
    fsync(1000 + number);
}

extern "C" {
APART void thrower()
{
    throw 1;
}

APART void clean_up()
{
    here(1);
}

struct guard {
    __attribute__((no_instrument_function)) ~guard()
    {
        clean_up();
    }
};

APART void guarded()
{
    guard here;

    thrower();
}

INLINED void passed_through()
{
    guarded();
}

INLINED void catcher()
{
    try {
        passed_through();
    } catch (int) {
        here(2);
    }
    here(3);
}

int plugin_run()
{
    try {
        catcher();
        here(4);
        thrower();
    } catch (...) {
        here(5);
    }
    return 0;
}
}

__attribute__((no_instrument_function)) int main()
{
    return plugin_run();
}
