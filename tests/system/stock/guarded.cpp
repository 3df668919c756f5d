// One thread waits for a std::mutex that the main thread holds.
#include <chrono>
#include <mutex>
#include <thread>

std::mutex cache_mutex;

static inline __attribute__((always_inline)) void update_cache()
{
    std::lock_guard<std::mutex> guard(cache_mutex); // line: guard here
}

int main()
{
    cache_mutex.lock();

    std::thread other([] { update_cache(); });
    // glibc sets the word to 2 once a thread waits.
    while (__atomic_load_n(&cache_mutex.native_handle()->__data.__lock, __ATOMIC_RELAXED) != 2)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    cache_mutex.unlock();
    other.join();
}
