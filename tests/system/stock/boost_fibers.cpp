// Two fibers of Boost.Context, whose own functions are not traced. Also a library for host.c.
#include <boost/context/fiber.hpp>
#include <unistd.h>

using boost::context::fiber;

extern "C" {
void first(fiber *home)
{
    *home = std::move(*home).resume();
    fsync(1001);
}

void second(fiber *home)
{
    *home = std::move(*home).resume();
    fsync(1002);
}

int plugin_run()
{
    auto around = [](void (*body)(fiber *)) __attribute__((no_instrument_function))
    {
        return fiber([body](fiber && home) __attribute__((no_instrument_function)) {
            body(&home);
            return std::move(home);
        });
    };
    fiber fibers[] = {around(first), around(second)};

    for (int turn = 0; turn < 4; turn++) {
        fibers[turn % 2] = std::move(fibers[turn % 2]).resume();
        fsync(1003);
    }
    return 0;
}
}
