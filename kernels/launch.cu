#include "launch.h"

#include <algorithm>

#include "thenar_kernels/sampler.cuh"

namespace thenar {

constexpr int kLongestSide = 8192, kLongestRegionSide = 2048, kMostChannels = 16;
// Enough to fill a GPU. With more images than this, each block reuses its weights.
constexpr int kMostBlocksDown = 32;

const char* check_regions(const Region* region, int regions, int points) noexcept {
    if (regions < 2 || regions > kMostRegions) return "there must be 2 to 8 regions";
    for (int r = 0; r < regions; ++r) {
        const auto [first, count, rows, columns] = region[r];
        if (count < 1 || count > kMostPoints) return "a region must have 1 to 9 keypoints";
        if (first < 0 || first > points - count) return "a region's keypoints are not all given";
        if (std::min(rows, columns) < 1 || std::max(rows, columns) > kLongestRegionSide) {
            return "a region must be 1 to 2048 pixels a side";
        }
        if (r > 1 && (rows != region[1].rows || columns != region[1].columns)) {
            return "all regions but the first must have one size";
        }
    }
    return nullptr;
}

const char* launch_sampler(const Sampling& job, Type in, Type out, CUstream_st* stream) noexcept {
    if (const char* problem = check_regions(job.region, job.regions, job.points)) return problem;
    if (std::min(job.rows, job.columns) < 1 || std::max(job.rows, job.columns) > kLongestSide) {
        return "an image must be 1 to 8192 pixels a side";
    }
    if (job.channels < 1 || job.channels > kMostChannels) return "an image must have 1 to 16 channels";
    if (out == Type::kUint8) return "the output must be FP16 or FP32";
    if (job.batch <= 0) return job.batch ? "the batch is negative" : nullptr;
    if (!job.images || !job.keypoints || !job.weights || !job.first || !job.others) return "a pointer is null";

    void (*const kernels[3][2])(Sampling) = {
        {thenar_sample_uint8_float16, thenar_sample_uint8_float32},
        {thenar_sample_float16_float16, thenar_sample_float16_float32},
        {thenar_sample_float32_float16, thenar_sample_float32_float32},
    };
    int tiles = 0;
    for (int r = 0; r < job.regions; ++r) {
        tiles += (job.region[r].rows * job.region[r].columns + kTile - 1) / kTile;
    }
    void* arguments[] = {const_cast<Sampling*>(&job)};
    const cudaError_t error =
        cudaLaunchKernel(kernels[static_cast<int>(in)][out == Type::kFloat32],
                         dim3(tiles, std::min(job.batch, kMostBlocksDown)), dim3(kThreads), arguments, 0, stream);
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace thenar
