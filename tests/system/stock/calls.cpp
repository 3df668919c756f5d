// Functions to be named, one of them left by an exception and one a signal handler.
#include <csignal>
#include <cstdio>

namespace geometry {
template <class T> struct Box {
    T side;
    T area(int scale) const
    {
        return side * side * scale;
    }
};
}

static int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void fail()
{
    throw 1;
}

extern "C" void on_signal(int)
{
}

int main()
{
    std::signal(SIGUSR1, on_signal);
    std::raise(SIGUSR1);
    try {
        fail();
    } catch (int) {
        std::printf("%d %g\n", fibonacci(10), geometry::Box<double>{2}.area(3));
    }
}
