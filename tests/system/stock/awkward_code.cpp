// Functions that are hard to name: by their length, their variants, or the moment of their call.
#include <cstdio>
#include <utility>

template <class> struct Middle {
    static void run()
    {
    }
};

template <int Odd>
using Long = Middle<
    std::pair<std::pair<std::make_index_sequence<150>, char[Odd]>, std::make_index_sequence<151>>>;

struct Shape {
    virtual ~Shape()
    {
    }
};

extern "C" {
static int plain(int x)
{
    return x + 1;
}

static void *choose()
{
    return (void *)plain;
}

static int chosen(int) __attribute__((ifunc("choose")));

int plugin_run()
{
    Shape *shape = new Shape;

    Long<1>::run();
    Long<2>::run();
    Long<2>::run();
    delete shape;
    return chosen(41);
}
}
