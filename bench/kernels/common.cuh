// What the CUDA programs share: checks, random data, the Goldilocks reduction and sampling.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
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
