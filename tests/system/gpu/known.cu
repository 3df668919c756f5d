// A program of known contents for a real GPU. It prints how long CUDA's events say `spin` took.
// With two arguments, it prints the nanoseconds for each of COUNT kernels that last NS.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (cudaError_t error = (call)) {                                                          \
            std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                    \
            std::exit(1);                                                                          \
        }                                                                                          \
    } while (0)

__device__ unsigned long long device_ns()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void spin(unsigned long long ns)
{
    for (const unsigned long long start = device_ns(); device_ns() - start < ns;)
        continue;
}

__global__ void node()
{
}

static void time_launches(int count, unsigned long long ns)
{
    spin<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());

    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++)
        spin<<<1, 1>>>(ns);
    CHECK(cudaDeviceSynchronize());
    std::printf("%f\n",
                std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
                        .count() / count);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        time_launches(std::atoi(argv[1]), std::strtoull(argv[2], nullptr, 10));
        return 0;
    }

    const size_t bytes = 1 << 24;
    void *host = std::calloc(bytes, 1), *device;
    cudaStream_t stream;
    cudaEvent_t start, end;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    float ms;

    CHECK(cudaMalloc(&device, bytes));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemsetAsync(device, 0, bytes, stream));
    spin<<<1, 1, 0, stream>>>(0);
    CHECK(cudaEventRecord(start, stream));
    nvtxRangePushA("timed");
    for (int i = 0; i < 10; i++)
        spin<<<dim3(2, 3), 32, 0, stream>>>(20000000);
    nvtxRangePop();
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaEventElapsedTime(&ms, start, end));

    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    node<<<1, 1, 0, stream>>>();
    node<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(runnable, stream));
    CHECK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
    std::printf("%f\n", 1e6 * ms);
}
