// Just enough of CUDA for the kernels' own source to run on a CPU, one thread after another.
// Include it once in a program.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "thenar_kernels/sampling.h"

#define __global__
#define __device__
#define __grid_constant__

using std::max;
using std::min;

struct dim3 {
    int x, y;
    dim3(int x = 1, int y = 1) : x(x), y(y) {}
};

inline thread_local dim3 gridDim, blockDim, blockIdx, threadIdx;

enum cudaError_t { cudaSuccess };
inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }

template <class... Parameters, std::size_t... I>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<I...>) {
    kernel(*static_cast<Parameters*>(arguments[I])...);
}

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments, int, void*) {
    gridDim = grid, blockDim = block;
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
            for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) {
                call(kernel, arguments, std::index_sequence_for<Parameters...>());
            }
        }
    }
    return cudaSuccess;
}

// FP16 for finite values. The GPU has an instruction for each of these.
namespace thenar {

float widen(Half value) {
    const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
    const float size = std::ldexp(static_cast<float>(fraction + (exponent ? 1024 : 0)), max(exponent, 1) - 25);
    return value.bits >> 15 ? -size : size;
}

void store(Half& target, float value) {
    const int exponent = max(value == 0 ? -14 : std::ilogb(value), -14);
    const int steps = std::lrint(std::ldexp(std::fabs(value), 10 - exponent));
    target.bits = (value < 0) << 15 | (((exponent + 14) << 10) + steps);
}

}  // namespace thenar
