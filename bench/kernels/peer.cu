// The benchmark's rows in CUDA. Each line of output is a key, then the seconds of each sample. A key that comes
// twice has two programs, and the faster counts.
// The benchmark defines FLOATS, CHAINS and CHAIN_LENGTH.
#include <atomic>
#include <cstring>
#include <thread>

#include "common.cuh"

__global__ void fill_floats(float *out, u64 seed) {
    u64 i = blockIdx.x * 256ull + threadIdx.x;
    out[i] = unit_float(seed, i);
}

__global__ void fill_bits(u64 *out, u64 seed) {
    u64 i = blockIdx.x * 256ull + threadIdx.x;
    out[i] = random_bits(seed, i);
}

__global__ void increment(unsigned *count) { ++*count; }

__global__ void accumulate(unsigned *sum, unsigned t) { *sum += t; }

__global__ void add_one(unsigned *x) { ++x[blockIdx.x * 256 + threadIdx.x]; }

__global__ void use_scratch(unsigned *scratch, unsigned *sum) {
    *sum += 1 + *scratch;
    *scratch = 1;
}

__global__ void add(const float4 *__restrict__ a, const float4 *__restrict__ b, float4 *__restrict__ c) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    float4 x = a[i], y = b[i];
    c[i] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
}

template <bool CARRIES> __global__ void chain(const u64 *x, const u64 *y, u64 *out) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    u64 product = x[i], factor = y[i];
#pragma unroll 8
    for (int step = 0; step < CHAIN_LENGTH; step++) {
        u128 wide = u128(product) * factor;
        u64 low = u64(wide), high = u64(wide >> 64);
        product = CARRIES ? reduce_with_carries(low, high) : reduce(low, high);
    }
    out[i] = product >= P ? product - P : product;
}

void latency() {
    unsigned *count = allocate<unsigned>(1);
    auto launch = [&] { increment<<<1, 1, 0, stream>>>(count); };
    unsigned expected = sample("round_trip", 1, launch);
    expected += sample_repeated("chain", 1000, launch);
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int pass = 0; pass < 1000; pass++) launch();
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&replay, graph, 0));
    expected += sample("graph", 1000, [&] { OK(cudaGraphLaunch(replay, stream)); });
    REQUIRE(download(count, 1)[0] == expected);
}

// Temporaries come from a pool that keeps its memory.
void calls() {
    cudaMemPool_t pool;
    u64 keep_all = UINT64_MAX;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));

    unsigned *sum = allocate<unsigned>(1), t = 0, expected = 0;
    sample_repeated("each_call", 1000, [&] {
        expected += ++t;
        accumulate<<<1, 1, 0, stream>>>(sum, t);
    });
    auto temporary = [&](size_t bytes) {
        unsigned *scratch;
        OK(cudaMallocAsync(&scratch, bytes, stream));
        OK(cudaMemsetAsync(scratch, 0, bytes, stream));
        use_scratch<<<1, 1, 0, stream>>>(scratch, sum);
        OK(cudaFreeAsync(scratch, stream));
    };
    expected += sample_repeated("temporary", 100, [&] { temporary(1 << 20); });
    expected += sample_repeated("large_temporary", 10, [&] { temporary(256 << 20); });
    REQUIRE(download(sum, 1)[0] == expected);

    std::vector<unsigned> data(1024), plus_one(1024);
    for (unsigned i = 0; i < 1024; i++) plus_one[i] = (data[i] = u32(random_bits(0, i)) >> 1) + 1;
    sample("small_job", 1, [&] {
        unsigned *x;
        std::vector<unsigned> back(1024);
        OK(cudaMallocAsync(&x, 4096, stream));
        OK(cudaMemcpyAsync(x, data.data(), 4096, cudaMemcpyHostToDevice, stream));
        add_one<<<4, 256, 0, stream>>>(x);
        // A copy to pageable memory returns when it is done.
        OK(cudaMemcpyAsync(back.data(), x, 4096, cudaMemcpyDeviceToHost, stream));
        OK(cudaFreeAsync(x, stream));
        REQUIRE(back == plus_one);
    });
}

// Moves pageable memory as anyspv does: threads take chunks through pinned buffers, while the device moves others.
class Staging {
    static constexpr size_t CHUNK = 8 << 20;
    static constexpr unsigned READERS = 16, WRITERS = 8;
    struct Slot {
        char *memory;
        cudaStream_t stream;
    } slots[READERS];

    // Calls `step` with a thread's number, its count of chunks so far, and the start and size of each chunk.
    template <class Step> void in_parallel(unsigned count, size_t bytes, Step step) {
        std::atomic<size_t> next{0};
        std::vector<std::thread> threads;
        count = std::min(count, std::max(1u, std::thread::hardware_concurrency()));
        for (unsigned thread = 0; thread < count; thread++) {
            threads.emplace_back([&, thread] {
                for (size_t turn = 0, start; (start = next.fetch_add(CHUNK)) < bytes; turn++) {
                    step(thread, turn, start, bytes - start < CHUNK ? bytes - start : CHUNK);
                }
            });
        }
        for (auto &thread : threads) thread.join();
        OK(cudaDeviceSynchronize());
    }

public:
    Staging() {
        for (Slot &slot : slots) {
            OK(cudaMallocHost(&slot.memory, CHUNK));
            OK(cudaStreamCreate(&slot.stream));
        }
    }

    // A thread fills one buffer while its other is in flight.
    void write(char *device, const char *host, size_t bytes) {
        in_parallel(WRITERS, bytes, [&](unsigned thread, size_t turn, size_t start, size_t size) {
            Slot &slot = slots[2 * thread + turn % 2];
            OK(cudaStreamSynchronize(slot.stream));
            memcpy(slot.memory, host + start, size);
            OK(cudaMemcpyAsync(device + start, slot.memory, size, cudaMemcpyDefault, slot.stream));
        });
    }

    void read(char *host, const char *device, size_t bytes) {
        in_parallel(READERS, bytes, [&](unsigned thread, size_t, size_t start, size_t size) {
            Slot &slot = slots[thread];
            OK(cudaMemcpyAsync(slot.memory, device + start, size, cudaMemcpyDefault, slot.stream));
            OK(cudaStreamSynchronize(slot.stream));
            memcpy(host + start, slot.memory, size);
        });
    }
};

void bandwidth() {
    size_t bytes = FLOATS * sizeof(float);
    float *a = allocate<float>(FLOATS), *b = allocate<float>(FLOATS), *c = allocate<float>(FLOATS), *pinned;
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(a, 1);
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(b, 2);
    sample_repeated("add", 10, [&] { add<<<FLOATS / 1024, 256, 0, stream>>>((float4 *)a, (float4 *)b, (float4 *)c); });

    std::vector<float> pageable(FLOATS);
    OK(cudaMallocHost(&pinned, bytes));
    auto copy = [&](const char *key, float *to, float *from) {
        sample(key, 1, [&] { OK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); });
    };
    // The sums pass through every copy before they are checked.
    copy("read_call", pageable.data(), c);
    copy("write_call", b, pageable.data());
    std::fill(pageable.begin(), pageable.end(), 0.0f);
    Staging staging;
    sample("read_slice", 1, [&] { staging.read((char *)pageable.data(), (char *)b, bytes); });
    sample("write_slice", 1, [&] { staging.write((char *)a, (char *)pageable.data(), bytes); });
    OK(cudaMemsetAsync(b, 0, bytes, stream));
    copy("read_host", pinned, a);
    copy("write_host", b, pinned);
    OK(cudaMemcpy(pinned, b, bytes, cudaMemcpyDefault));
    for (size_t i = 0; i < FLOATS; i++) REQUIRE(pinned[i] == unit_float(1, i) + unit_float(2, i));
}

template <bool CARRIES> void goldilocks() {
    u64 *x = allocate<u64>(CHAINS), *y = allocate<u64>(CHAINS), *out = allocate<u64>(CHAINS);
    fill_bits<<<CHAINS / 256, 256, 0, stream>>>(x, 3);
    fill_bits<<<CHAINS / 256, 256, 0, stream>>>(y, 4);
    sample_repeated("goldilocks", 2, [&] { chain<CARRIES><<<CHAINS / 256, 256, 0, stream>>>(x, y, out); });
    auto found = download(out, CHAINS);
    for (size_t i = 0; i < CHAINS; i += 997) {
        u64 product = random_bits(3, i);
        for (int step = 0; step < CHAIN_LENGTH; step++) product = u128(product) * random_bits(4, i) % P;
        REQUIRE(found[i] == product);
    }
}

int main() {
    OK(cudaStreamCreate(&stream));
    latency();
    calls();
    bandwidth();
    goldilocks<false>();
    goldilocks<true>();
}
