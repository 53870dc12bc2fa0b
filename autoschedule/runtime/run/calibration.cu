// These are the kernels of calibration.py. Each is bound by one unit of the GPU.

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// Fills memory with noise, since zeros would move faster than real data does.
extern "C" __global__ void scramble(uint4 *words) {
    unsigned hash = (THREAD + 1) * 2654435761u;
    words[THREAD] = make_uint4(hash, hash * 31, hash * 8191, hash * 131071);
}

extern "C" __global__ void copy(const uint4 *from, uint4 *to) {
    to[THREAD] = from[THREAD];
}

// __ldcg goes past the L1 cache. `count` is a power of two.
extern "C" __global__ void reread(const uint4 *words, unsigned count, int loads, unsigned *sink) {
    unsigned sum = 0;
#pragma unroll 8
    for (int i = 0; i < loads; i++) {
        uint4 word = __ldcg(words + ((THREAD + i * 65792u) & (count - 1)));
        sum += word.x ^ word.y ^ word.z ^ word.w;
    }
    if (sum == 1) *sink = sum;
}

// Each load depends on the one before it.
extern "C" __global__ void chase(const unsigned *next, int loads, unsigned *sink) {
    unsigned at = 0;
    for (int i = 0; i < loads; i++) at = __ldcg(next + at);
    *sink = at;
}

extern "C" __global__ void spin(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}

template <typename Real>
__device__ void multiply_add(Real factor, int rounds, unsigned *sink) {
    Real a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 32
    for (int i = 0; i < rounds; i++) {
        a = a * factor + factor;
        b = b * factor + factor;
        c = c * factor + factor;
        d = d * factor + factor;
    }
    if (a + b + c + d < 0) *sink = 0;
}

extern "C" __global__ void singles(float factor, int rounds, unsigned *sink) {
    multiply_add(factor, rounds, sink);
}

extern "C" __global__ void doubles(double factor, int rounds, unsigned *sink) {
    multiply_add(factor, rounds, sink);
}
