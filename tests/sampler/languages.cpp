#include <ctime>

namespace solver {
template <typename T> struct Grid {
    volatile T cell = 0;

    __attribute__((always_inline)) void touch()
    {
        for (int i = 0; i < 100000; i++)
            cell = cell + 1;
    }

    __attribute__((noinline)) void relax()
    {
        while (std::clock() < CLOCKS_PER_SEC / 20)
            touch();
    }
};
}

int main()
{
    solver::Grid<int>().relax();
}
