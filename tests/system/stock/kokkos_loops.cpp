// Does each thing that Kokkos tells its tools of, a known number of times.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv)
{
    if (std::getenv("OWN_CALLBACK"))
        Kokkos::Tools::Experimental::set_push_region_callback(
            [](const char *label) { std::puts(label); });

    Kokkos::ScopeGuard guard(argc, argv);
    const int size = 1000;
    Kokkos::View<double *> field("field", size), saved("saved", size);
    double sum = 0;

    Kokkos::Profiling::pushRegion("solve");
    for (int step = 0; step < 3; step++)
        Kokkos::parallel_for(
            "relax", size, KOKKOS_LAMBDA(int i) { field(i) += 1; });
    Kokkos::parallel_reduce(
        "norm", size, KOKKOS_LAMBDA(int i, double &part) { part += field(i); }, sum);
    Kokkos::parallel_scan(
        "offsets", size, KOKKOS_LAMBDA(int i, double &part, bool) { part += field(i); });
    Kokkos::Profiling::popRegion();
    Kokkos::deep_copy(saved, field);
    Kokkos::Profiling::markEvent("done");

    uint64_t fence = 0; // Releases before 3.5 leave it to the caller to tell of a fence.
    Kokkos::Tools::beginFence("settle", 0, &fence);
    Kokkos::Tools::endFence(fence);
    std::printf("%g\n", sum);
}
