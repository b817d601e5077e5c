// The rivals of the primitives: CUB, cuBLAS, and our NTT in CUDA. Each argument is a job, as `key,kind,sizes...`.
// Each line of output is a job's key, then the seconds of each sample.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/cub.cuh>
#include <string>

#include "common.cuh"

constexpr int PASSES = 10;

// Frees what a job has allocated.
struct Arena {
    std::vector<void *> blocks;

    template <class T> T *zeros(size_t count) { return (T *)blocks.emplace_back(allocate<T>(count)); }

    template <class T, class Make> T *generate(size_t count, Make make);

    ~Arena() {
        for (void *block : blocks) OK(cudaFree(block));
    }
};

template <class T, class Make> __global__ void generate_each(T *out, size_t count, Make make) {
    size_t i = blockIdx.x * 256ull + threadIdx.x;
    if (i < count) out[i] = make(i);
}

template <class T, class Make> T *Arena::generate(size_t count, Make make) {
    T *out = zeros<T>(count);
    generate_each<<<(count + 255) / 256, 256, 0, stream>>>(out, count, make);
    OK(cudaStreamSynchronize(stream));
    return out;
}

struct Bits {
    u64 seed, mask = ~0ull;
    __host__ __device__ u64 operator()(size_t i) const { return random_bits(seed, i) & mask; }
};

struct Floats {
    u64 seed;
    float shift = 0;
    __host__ __device__ float operator()(size_t i) const { return unit_float(seed, i) - shift; }
};

struct Index {
    __device__ u32 operator()(size_t i) const { return i; }
};

// `call` is one of CUB's, which first says how much temporary memory it needs.
template <class Call> void sample_cub(const char *key, int passes, Arena &arena, Call call) {
    size_t bytes = 0;
    OK(call(nullptr, bytes));
    char *temporary = arena.zeros<char>(bytes);
    sample_repeated(key, passes, [&] { OK(call(temporary, bytes)); });
}

void sum(const char *key, int n) {
    Arena arena;
    float *x = arena.generate<float>(n, Floats{1}), *total = arena.zeros<float>(1);
    sample_cub(key, PASSES, arena, [&](void *memory, size_t &bytes) {
        return cub::DeviceReduce::Sum(memory, bytes, x, total, n, stream);
    });
    double expected = 0;
    for (int i = 0; i < n; i++) expected += unit_float(1, i);
    REQUIRE(std::fabs(download(total, 1)[0] / expected - 1) < 1e-5);
}

void scan(const char *key, int n) {
    Arena arena;
    u32 *x = arena.generate<u32>(n, Bits{2}), *sums = arena.zeros<u32>(n), expected = 0;
    sample_cub(key, PASSES, arena, [&](void *memory, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, x, sums, n, stream);
    });
    auto found = download(sums, n);
    for (int i = 0; i < n; i++) REQUIRE(found[i] == (expected += u32(random_bits(2, i))));
}

void compact(const char *key, int n) {
    Arena arena;
    u32 *x = arena.generate<u32>(n, Bits{2}), *flags = arena.generate<u32>(n, Bits{3, 1});
    u32 *kept = arena.zeros<u32>(n), *count = arena.zeros<u32>(1), next = 0;
    sample_cub(key, PASSES, arena, [&](void *memory, size_t &bytes) {
        return cub::DeviceSelect::Flagged(memory, bytes, x, flags, kept, count, n, stream);
    });
    auto found = download(kept, n);
    for (int i = 0; i < n; i++) REQUIRE(!(random_bits(3, i) & 1) || found[next++] == u32(random_bits(2, i)));
    REQUIRE(download(count, 1)[0] == next);
}

void sort(const char *key, int n, bool has_values) {
    Arena arena;
    u32 *keys = arena.generate<u32>(n, Bits{2}), *sorted = arena.zeros<u32>(n);
    u32 *values = arena.generate<u32>(n, Index{}), *moved = arena.zeros<u32>(n);
    sample_cub(key, 1, arena, [&](void *memory, size_t &bytes) {
        return has_values ? cub::DeviceRadixSort::SortPairs(memory, bytes, keys, sorted, values, moved, n, 0, 32, stream)
                          : cub::DeviceRadixSort::SortKeys(memory, bytes, keys, sorted, n, 0, 32, stream);
    });
    auto found = download(sorted, n);
    u64 difference = 0;
    for (int i = 0; i < n; i++) difference += u64(found[i]) - u32(random_bits(2, i));
    REQUIRE(difference == 0 && std::is_sorted(found.begin(), found.end()));
    if (!has_values) return;
    auto origins = download(moved, n);
    for (int i = 0; i < n; i++) REQUIRE(found[i] == u32(random_bits(2, origins[i])));
}

template <class T> void gemm(const char *key, cudaDataType type, size_t m, size_t n, size_t k) {
    Arena arena;
    T *a = arena.generate<T>(m * k, Floats{5, 0.5f}), *b = arena.generate<T>(k * n, Floats{6, 0.5f});
    float *c = arena.zeros<float>(m * n), one = 1, zero = 0;
    static cublasHandle_t cublas;
    if (!cublas) {
        OK(cublasCreate(&cublas));
        OK(cublasSetStream(cublas, stream));
    }
    // cuBLAS is column-major, so B · A there is A · B here.
    sample_repeated(key, PASSES, [&] {
        OK(cublasGemmEx(cublas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type, n, a, type, k, &zero, c, CUDA_R_32F, n,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    });
    auto left = download(a, m * k), right = download(b, k * n);
    auto found = download(c, m * n);
    for (size_t i = 0; i < m * n; i += m * n / 100 | 1) {
        double sum = 0;
        for (size_t at = 0; at < k; at++) sum += double(float(left[i / n * k + at])) * float(right[at * n + i % n]);
        REQUIRE(std::fabs(found[i] - sum) < 2e-3);
    }
}

constexpr __host__ __device__ u64 exact_product(u64 x, u64 y) { return u128(x) * y % P; }

constexpr __host__ __device__ u64 exact_power(u64 base, u64 exponent) {
    u64 power = 1;
    for (; exponent; exponent /= 2, base = exact_product(base, base)) {
        if (exponent % 2) power = exact_product(power, base);
    }
    return power;
}

// As in anyspv's builder, any word stands for its residue.
template <bool CARRIES> __device__ u64 times(u64 x, u64 y) {
    u128 wide = u128(x) * y;
    return CARRIES ? reduce_with_carries(u64(wide), u64(wide >> 64)) : reduce(u64(wide), u64(wide >> 64));
}

// What follows is `ops/src/ntt/limbs.rs`, which explains it.
struct Limbs {
    int at[4];
};

constexpr int MASK = (1 << 24) - 1;

constexpr __host__ __device__ int halves_of_limbs(u64 root) {
    int halves = 0;
    while (exact_power(2, 12 * halves) != root) halves++;
    return halves;
}

constexpr __host__ __device__ int bias(int limb) {
    u64 value = 0;
    for (int at = 0; at < 4; at++) value = ((u128(value) << 24) + (1 << 29)) % P;
    return (1 << 29) + int(u128(P - value) >> 24 * limb & MASK);
}

__device__ Limbs turn(Limbs x) { return {{-x.at[3], x.at[0], x.at[1], x.at[2]}}; }

template <int HALVES> __device__ Limbs times_root(Limbs x) {
#pragma unroll
    for (int turns = 0; turns < HALVES / 2; turns++) x = turn(x);
    if (HALVES % 2 == 0) return x;
    Limbs carries = turn({{x.at[0] >> 12, x.at[1] >> 12, x.at[2] >> 12, x.at[3] >> 12}});
#pragma unroll
    for (int at = 0; at < 4; at++) x.at[at] = int(u32(x.at[at]) << 12 & MASK) + carries.at[at];
    return x;
}

template <int N, int K = 0> __device__ void layer(const Limbs *even, const Limbs *odd, Limbs *out) {
    Limbs term = times_root<halves_of_limbs(exact_power(7, (P - 1) / N * K))>(odd[K]);
#pragma unroll
    for (int at = 0; at < 4; at++) {
        out[K].at[at] = even[K].at[at] + term.at[at];
        out[K + N / 2].at[at] = even[K].at[at] - term.at[at];
    }
    if constexpr (K + 1 < N / 2) layer<N, K + 1>(even, odd, out);
}

template <int N, int STRIDE = 1> __device__ void butterflies(const Limbs *x, Limbs *out) {
    if constexpr (N == 1) {
        out[0] = x[0];
    } else {
        Limbs even[N / 2], odd[N / 2];
        butterflies<N / 2, 2 * STRIDE>(x, even);
        butterflies<N / 2, 2 * STRIDE>(x + STRIDE, odd);
        layer<N>(even, odd, out);
    }
}

__device__ u64 join(Limbs x) {
    u64 l0 = u32(x.at[0]), l1 = u32(x.at[1]), l2 = u32(x.at[2]), l3 = u32(x.at[3]);
    u64 low = l0 + (l1 << 24) - (l3 << 8), high = (low >> 32) + (l2 << 16) + (l3 << 8);
    u64 word = high << 32 | u32(low), sum = word + (high >> 32) * EPSILON;
    return sum + (sum < word ? EPSILON : 0);
}

// Of 16 elements.
__device__ void transform(const u64 *x, u64 *out) {
    constexpr Limbs BIAS = {{bias(0), bias(1), bias(2), bias(3)}};
    Limbs limbs[16], results[16];
#pragma unroll
    for (int i = 0; i < 16; i++) limbs[i] = {{int(x[i] & MASK), int(x[i] >> 24 & MASK), int(x[i] >> 48), 0}};
    limbs[0] = {{limbs[0].at[0] + BIAS.at[0], limbs[0].at[1] + BIAS.at[1], limbs[0].at[2] + BIAS.at[2], BIAS.at[3]}};
    butterflies<16>(limbs, results);
#pragma unroll
    for (int i = 0; i < 16; i++) out[i] = join(results[i]);
}

template <bool CARRIES, int LEVELS> __device__ u64 root_power(const u64 *__restrict__ powers, u32 exponent) {
    u64 power = powers[768 + (exponent >> 24)];
#pragma unroll
    for (int level = 4 - LEVELS; level < 3; level++) {
        power = times<CARRIES>(power, powers[256 * level + (exponent >> 8 * level & 255)]);
    }
    return power;
}

// Pass NUMBER of `ops::ntt`, where the length N is a power of 256. A block takes eight columns.
template <bool CARRIES, u32 N, int NUMBER>
__global__ void __launch_bounds__(128) ntt_pass(const u64 *from, u64 *to, const u64 *__restrict__ powers) {
    constexpr u32 DONE = 1u << 8 * NUMBER;
    __shared__ u64 exchange[2048], small_powers[256];
    auto slot = [](u32 column, u32 result, u32 part) { return (result * 16 + part) * 8 + ((result ^ part) % 8 ^ column); };
    for (u32 i = threadIdx.x; i < 256; i += 128) small_powers[i] = powers[768 + i];
    __syncthreads();
    u64 x[16], y[16];
    u32 own = threadIdx.x % 8, part = threadIdx.x / 8, column = blockIdx.x * 8 + own;
#pragma unroll
    for (int step = 0; step < 16; step++) x[step] = from[column + (step * 16 + part) * (N / 256)];
    if constexpr (NUMBER > 0) {
        u32 k = column % DONE << (24 - 8 * NUMBER);
        u64 twiddle = root_power<CARRIES, NUMBER + 1>(powers, k * part);
        u64 ratio = root_power<CARRIES, NUMBER + 1>(powers, k * 16);
#pragma unroll
        for (int step = 0; step < 16; step++) {
            x[step] = times<CARRIES>(x[step], twiddle);
            twiddle = times<CARRIES>(twiddle, ratio);
        }
    }
    transform(x, y);
#pragma unroll
    for (int result = 0; result < 16; result++) {
        exchange[slot(own, result, part)] = result ? times<CARRIES>(y[result], small_powers[part * result]) : y[0];
    }
    __syncthreads();

    u32 result = NUMBER ? threadIdx.x / 8 : threadIdx.x % 16;
    own = NUMBER ? threadIdx.x % 8 : threadIdx.x / 16;
    column = blockIdx.x * 8 + own;
#pragma unroll
    for (int step = 0; step < 16; step++) x[step] = exchange[slot(own, result, step)];
    transform(x, y);
    u32 start = column / DONE * DONE * 256 + column % DONE + result * DONE;
#pragma unroll
    for (int step = 0; step < 16; step++) to[start + step * 16 * DONE] = y[step] >= P ? y[step] - P : y[step];
}

struct Powers {
    __device__ u64 operator()(size_t i) const { return exact_power(exact_power(7, (P - 1) >> 32), i % 256 << i / 256 * 8); }
};

template <bool CARRIES, u32 n> void ntt(const char *key) {
    Arena arena;
    u64 *x = arena.generate<u64>(n, Bits{4}), *scratch = arena.zeros<u64>(n), *powers = arena.generate<u64>(1024, Powers{});
    auto run = [&] {
        ntt_pass<CARRIES, n, 0><<<n / 2048, 128, 0, stream>>>(x, scratch, powers);
        ntt_pass<CARRIES, n, 1><<<n / 2048, 128, 0, stream>>>(scratch, x, powers);
        if (n > 1 << 16) ntt_pass<CARRIES, n, 2><<<n / 2048, 128, 0, stream>>>(x, x, powers);
    };
    run();
    OK(cudaStreamSynchronize(stream));
    size_t k = random_bits(8, 0) % n;
    u64 point = exact_power(7, (P - 1) / n * k), expected = 0;
    for (size_t j = n; j-- > 0;) expected = (u128(expected) * point + random_bits(4, j)) % P;
    REQUIRE(download(x + k, 1)[0] == expected);
    sample_repeated(key, PASSES, run);
}

int main(int count, char **jobs) {
    OK(cudaStreamCreate(&stream));
    for (int job = 1; job < count; job++) {
        char key[32], name[32];
        size_t m = 0, n = 0, k = 0;
        REQUIRE(sscanf(jobs[job], "%31[^,],%31[^,],%zu,%zu,%zu", key, name, &m, &n, &k) >= 3);
        std::string kind = name;
        if (kind == "sum") sum(key, m);
        if (kind == "scan") scan(key, m);
        if (kind == "compact") compact(key, m);
        if (kind == "sort" || kind == "sort_pairs") sort(key, m, kind == "sort_pairs");
        if (kind == "f32") gemm<float>(key, CUDA_R_32F, m, n, k);
        if (kind == "f16") gemm<__half>(key, CUDA_R_16F, m, n, k);
        if (kind == "bf16") gemm<__nv_bfloat16>(key, CUDA_R_16BF, m, n, k);
        if (kind == "ntt" && m == 1 << 16) ntt<false, 1 << 16>(key), ntt<true, 1 << 16>(key);
        if (kind == "ntt" && m == 1 << 24) ntt<false, 1 << 24>(key), ntt<true, 1 << 24>(key);
    }
}
