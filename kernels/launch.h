// The sampler for C++ programs. It needs CUDA, and no TensorRT.
#pragma once

#include "thenar_kernels/sampling.h"

struct CUstream_st;

namespace thenar {

enum class Type { kUint8, kFloat16, kFloat32 };

// Why these regions cannot be sampled from this many keypoints, or null if they can.
const char* check_regions(const Region* region, int regions, int points) noexcept;

// Queues one launch on the stream. Returns why it could not, or null.
const char* launch_sampler(const Sampling& job, Type in, Type out, CUstream_st* stream) noexcept;

}  // namespace thenar
