// The benchmark's rows in CUDA. Each line of output is a key, then the seconds of each sample. A key that comes
// twice has two programs, and the faster counts.
// The benchmark defines FLOATS, CHAINS, CHAIN_LENGTH and ORDER.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define REQUIRE(holds) \
    if (!(holds)) fprintf(stderr, "line %d: %s does not hold\n", __LINE__, #holds), exit(1)
#define OK(call) REQUIRE((call) == 0)

using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
constexpr u64 P = 0xffffffff00000001, EPSILON = 0xffffffff;
cudaStream_t stream;

__host__ __device__ u64 random_bits(u64 seed, u64 index) {
    u64 x = ((seed << 40) + index + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

__host__ __device__ float unit_float(u64 seed, u64 index) { return (random_bits(seed, index) >> 40) / 16777216.0f; }

template <class T> __global__ void fill_floats(T *out, u64 seed, float shift) {
    u64 i = blockIdx.x * 256ull + threadIdx.x;
    out[i] = unit_float(seed, i) - shift;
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

constexpr unsigned SUM_DEPTH = 32, SUM_GROUPS = FLOATS / 4 / 256 / SUM_DEPTH;

__device__ void store_block_sum(float own, float *result) {
    __shared__ float shared[256];
    unsigned lane = threadIdx.x;
    shared[lane] = own;
    __syncthreads();
    if (lane < 16) {
        for (unsigned step = 1; step < 16; step++) own += shared[lane + 16 * step];
        shared[lane] = own;
    }
    __syncthreads();
    if (lane == 0) {
        for (unsigned step = 1; step < 16; step++) own += shared[step];
        *result = own;
    }
}

__global__ void partial_sums(const float4 *__restrict__ values, float *__restrict__ sums) {
    const float4 *first = values + blockIdx.x * (256 * SUM_DEPTH) + threadIdx.x;
    float4 own = first[0];
#pragma unroll
    for (unsigned step = 1; step < SUM_DEPTH; step++) {
        float4 next = first[step * 256];
        own = {own.x + next.x, own.y + next.y, own.z + next.z, own.w + next.w};
    }
    store_block_sum(own.x + own.y + own.z + own.w, sums + 1 + blockIdx.x);
}

__global__ void final_sum(float *sums) {
    float own = 0;
#pragma unroll
    for (unsigned step = 0; step < SUM_GROUPS / 256; step++) own += sums[1 + step * 256 + threadIdx.x];
    store_block_sum(own, sums);
}

// The reduction of anyspv's builder. With the product's 32-bit limbs x0 to x3, it is congruent to
// (x0 - x2 - x3) + (x1 + x2) * 2^32 = r + c * 2^64, where c is -1, 0 or 1, and r + c * EPSILON fits 64 bits.
__device__ u64 reduce(u64 low, u64 high) {
    u64 x0 = low & EPSILON, x1 = low >> 32, x2 = high & EPSILON, x3 = high >> 32;
    u64 r0 = x0 - x2 - x3;
    u64 r1 = x1 + x2 + u64(int64_t(r0) >> 32);
    u64 c = u64(int64_t(r1) >> 32);
    return ((r1 + c) << 32 | (r0 & EPSILON)) - c;
}

// The same, with the carry flag.
__device__ u64 reduce_with_carries(u64 low, u64 high) {
    u32 r0 = u32(low), r1 = u32(low >> 32), c;
    asm("{\n"
        ".reg .u32 x2, x3;\n"
        "mov.b64 {x2, x3}, %3;\n"
        "mad.lo.cc.u32 %0, x2, 0xffffffff, %0;\n"
        "madc.hi.cc.u32 %1, x2, 0xffffffff, %1;\n"
        "addc.u32 %2, 0, 0;\n"
        "sub.cc.u32 %0, %0, x3;\n"
        "subc.cc.u32 %1, %1, 0;\n"
        "subc.u32 %2, %2, 0;\n"
        "}"
        : "+r"(r0), "+r"(r1), "=r"(c)
        : "l"(high));
    return (u64(r1 + c) << 32 | r0) - u64(int64_t(int32_t(c)));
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

template <class T> T *allocate(size_t count) {
    T *memory;
    OK(cudaMalloc(&memory, count * sizeof(T)));
    OK(cudaMemsetAsync(memory, 0, count * sizeof(T), stream));
    return memory;
}

template <class T> std::vector<T> download(const T *memory, size_t count) {
    std::vector<T> values(count);
    OK(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// Samples as the benchmark does. One call of `work` is `passes` passes. Returns how many passes ran.
template <class Work> unsigned sample(const char *key, int passes, Work work) {
    unsigned total = 0;
    auto once = [&] {
        double before = now();
        work();
        OK(cudaStreamSynchronize(stream));
        total += passes;
        return (now() - before) / passes;
    };
    for (double start = now(); once(), now() - start < 0.05;) {}
    std::vector<double> seconds;
    for (double start = now(); seconds.size() < 5 || (seconds.size() < 5000 && now() - start < 0.3);) {
        seconds.push_back(once());
    }
    OK(cudaGetLastError());
    printf("%s", key);
    for (double value : seconds) printf(" %g", value);
    printf("\n");
    return total;
}

template <class Work> unsigned sample_repeated(const char *key, int passes, Work work) {
    return sample(key, passes, [&] { for (int pass = 0; pass < passes; pass++) work(); });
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

// `values` holds the floats of seed 1.
void sum(const float *values) {
    float *sums = allocate<float>(1 + SUM_GROUPS);
    sample_repeated("sum", 10, [&] {
        partial_sums<<<SUM_GROUPS, 256, 0, stream>>>((const float4 *)values, sums);
        final_sum<<<1, 256, 0, stream>>>(sums);
    });
    double expected = 0;
    for (size_t i = 0; i < FLOATS; i++) expected += unit_float(1, i);
    REQUIRE(std::fabs(download(sums, 1)[0] / expected - 1) < 1e-6);
}

void bandwidth() {
    size_t bytes = FLOATS * sizeof(float);
    float *a = allocate<float>(FLOATS), *b = allocate<float>(FLOATS), *c = allocate<float>(FLOATS), *pinned;
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(a, 1, 0);
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(b, 2, 0);
    sample_repeated("add", 10, [&] { add<<<FLOATS / 1024, 256, 0, stream>>>((float4 *)a, (float4 *)b, (float4 *)c); });
    sum(a);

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

template <class T> void gemm(const char *key, cudaDataType type) {
    constexpr size_t N = ORDER;
    T *a = allocate<T>(N * N), *b = allocate<T>(N * N);
    float *c = allocate<float>(N * N), one = 1, zero = 0;
    fill_floats<<<N * N / 256, 256, 0, stream>>>(a, 5, 0.5f);
    fill_floats<<<N * N / 256, 256, 0, stream>>>(b, 6, 0.5f);
    cublasHandle_t cublas;
    OK(cublasCreate(&cublas));
    OK(cublasSetStream(cublas, stream));
    // cuBLAS is column-major, so B · A there is A · B here.
    sample_repeated(key, 4, [&] {
        OK(cublasGemmEx(cublas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, b, type, N, a, type, N, &zero, c, CUDA_R_32F, N,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    });
    auto left = download(a, N * N), right = download(b, N * N);
    auto found = download(c, N * N);
    for (size_t i = 0; i < N * N; i += 16411) {
        double sum = 0;
        for (size_t k = 0; k < N; k++) sum += double(float(left[i / N * N + k])) * float(right[k * N + i % N]);
        REQUIRE(std::fabs(found[i] - sum) < 2e-3);
    }
}

int main() {
    OK(cudaStreamCreate(&stream));
    latency();
    calls();
    bandwidth();
    goldilocks<false>();
    goldilocks<true>();
    gemm<float>("sgemm", CUDA_R_32F);
    gemm<__half>("half_gemm", CUDA_R_16F);
}
