// Runs the cases that write_cases.py wrote: on the GPU if THENAR_ON_GPU is defined, else on the CPU.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#ifdef THENAR_ON_GPU
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#endif

#include "launch.h"

namespace thenar {
float widen(Half value);
}

using Bytes = std::vector<char>;

// CTest reads this status as "skipped".
constexpr int kSkipped = 77;

// Each is allocated by itself and at its exact size, so that a sanitizer sees any stray access.
class Buffer {
public:
#ifdef THENAR_ON_GPU
    explicit Buffer(const Bytes& content) : bytes_(content) {
        cudaMalloc(&data, bytes_.size());
        cudaMemcpy(data, bytes_.data(), bytes_.size(), cudaMemcpyHostToDevice);
    }
    ~Buffer() { cudaFree(data); }
    const Bytes& read() {
        cudaMemcpy(bytes_.data(), data, bytes_.size(), cudaMemcpyDeviceToHost);
        return bytes_;
    }
    static float widen(const char* half) { return __half2float(*reinterpret_cast<const __half*>(half)); }
    static bool available() {
        int count = 0;
        return cudaGetDeviceCount(&count) == cudaSuccess && count;
    }
#else
    explicit Buffer(const Bytes& content) : bytes_(content) { data = bytes_.data(); }
    const Bytes& read() { return bytes_; }
    static float widen(const char* half) { return thenar::widen(*reinterpret_cast<const thenar::Half*>(half)); }
    static bool available() { return true; }
#endif

    void* data = nullptr;

private:
    Bytes bytes_;
};

inline Bytes next_part(std::istream& file) {
    long long size = 0;
    file.read(reinterpret_cast<char*>(&size), sizeof size);
    Bytes part(size);
    file.read(part.data(), size);
    return part;
}

inline float largest_error(const Bytes& actual, const Bytes& expected) {
    const size_t count = expected.size() / sizeof(float), width = actual.size() / count;
    float largest = 0;
    for (size_t i = 0; i < count; ++i) {
        const char* value = &actual[i * width];
        const float got = width == 2 ? Buffer::widen(value) : *reinterpret_cast<const float*>(value);
        const float error = std::fabs(got - reinterpret_cast<const float*>(expected.data())[i]);
        largest = std::isnan(error) ? INFINITY : std::fmax(largest, error);
    }
    return largest;
}

// `launch(job, in, out)` returns a problem or null. The result is the program's exit status.
template <class Launch>
int run_cases(const char* folder, bool with_channels_last, Launch launch) {
    if (!Buffer::available()) return std::puts("no GPU"), kSkipped;
    int passed = 0, failed = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        std::ifstream file(entry.path(), std::ios::binary);
        const Bytes header = next_part(file), regions = next_part(file);
        const int* h = reinterpret_cast<const int*>(header.data());
        const auto in = static_cast<thenar::Type>(h[0]), out = static_cast<thenar::Type>(h[1]);
        Buffer images(next_part(file)), keypoints(next_part(file)), weights(next_part(file));
        const Bytes expected[2] = {next_part(file), next_part(file)};
        const int narrower = out == thenar::Type::kFloat16 ? 2 : 1;
        // A pixel that is never written keeps this large value.
        Buffer first(Bytes(expected[0].size() / narrower, 0x77)), others(Bytes(expected[1].size() / narrower, 0x77));

        thenar::Sampling job = {};
        job.images = images.data, job.first = first.data, job.others = others.data;
        job.keypoints = static_cast<float*>(keypoints.data), job.weights = static_cast<float*>(weights.data);
        job.batch = h[2], job.rows = h[3], job.columns = h[4], job.channels = h[5], job.points = h[6];
        job.channels_last = h[7], job.scale = 1.0f / 255;
        job.regions = regions.size() / sizeof(thenar::Region);
        std::memcpy(job.region, regions.data(), regions.size());
        if (job.channels_last && !with_channels_last) continue;

        const char* problem = launch(job, in, out);
        const float error =
            std::fmax(largest_error(first.read(), expected[0]), largest_error(others.read(), expected[1]));
        const bool right = !problem && error < (narrower == 2 ? 4e-4f : 1.5e-4f);
        std::printf("%s %s: error %.1e %s\n", right ? "ok    " : "FAILED", entry.path().filename().c_str(), error,
                    problem ? problem : "");
        ++(right ? passed : failed);
    }
    return failed || !passed;
}
