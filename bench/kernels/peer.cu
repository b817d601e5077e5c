// The benchmark's rows in CUDA. Each line of output is a key, then the seconds of each sample.
// The benchmark defines FLOATS, CHAINS, CHAIN_LENGTH and ORDER.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define REQUIRE(holds) \
    if (!(holds)) fprintf(stderr, "line %d: %s does not hold\n", __LINE__, #holds), exit(1)
#define OK(call) REQUIRE((call) == 0)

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

__global__ void add(const float4 *__restrict__ a, const float4 *__restrict__ b, float4 *__restrict__ c) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    float4 x = a[i], y = b[i];
    c[i] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
}

__device__ u64 multiply(u64 a, u64 b) {
    u128 product = u128(a) * b;
    u64 low = product, high = product >> 64;
    u64 difference = low - (high >> 32);
    if (low < high >> 32) difference -= EPSILON;
    u64 sum = difference + (high & EPSILON) * EPSILON;
    return sum < difference ? sum + EPSILON : sum;
}

__global__ void chain(const u64 *x, const u64 *y, u64 *out) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    u64 product = x[i], factor = y[i];
#pragma unroll 8
    for (int step = 0; step < CHAIN_LENGTH; step++) product = multiply(product, factor);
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

void bandwidth() {
    size_t bytes = FLOATS * sizeof(float);
    float *a = allocate<float>(FLOATS), *b = allocate<float>(FLOATS), *c = allocate<float>(FLOATS), *pinned;
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(a, 1, 0);
    fill_floats<<<FLOATS / 256, 256, 0, stream>>>(b, 2, 0);
    sample_repeated("add", 10, [&] { add<<<FLOATS / 1024, 256, 0, stream>>>((float4 *)a, (float4 *)b, (float4 *)c); });

    std::vector<float> pageable(FLOATS);
    OK(cudaMallocHost(&pinned, bytes));
    auto copy = [&](const char *key, float *to, float *from) {
        sample(key, 1, [&] { OK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); });
    };
    // The sums pass through every copy before they are checked.
    copy("read_slice", pageable.data(), c);
    copy("write_slice", a, pageable.data());
    copy("read_host", pinned, a);
    copy("write_host", b, pinned);
    OK(cudaMemcpy(pinned, b, bytes, cudaMemcpyDefault));
    for (size_t i = 0; i < FLOATS; i++) REQUIRE(pinned[i] == unit_float(1, i) + unit_float(2, i));
}

void goldilocks() {
    u64 *x = allocate<u64>(CHAINS), *y = allocate<u64>(CHAINS), *out = allocate<u64>(CHAINS);
    fill_bits<<<CHAINS / 256, 256, 0, stream>>>(x, 3);
    fill_bits<<<CHAINS / 256, 256, 0, stream>>>(y, 4);
    sample_repeated("goldilocks", 2, [&] { chain<<<CHAINS / 256, 256, 0, stream>>>(x, y, out); });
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
    bandwidth();
    goldilocks();
    gemm<float>("sgemm", CUDA_R_32F);
    gemm<__half>("half_gemm", CUDA_R_16F);
}
