// Every kernel on the CPU, by name: what the Python tests' stand-in for the driver launches.
#include <map>
#include <string>

#include "on_cpu.h"
// After the above, which stands in for CUDA.
#include "thenar_kernels/crops.cuh"

using Launcher = void (*)(dim3, dim3, void**);

#define ENTRY(name) \
    {#name, [](dim3 grid, dim3 block, void** arguments) { cudaLaunchKernel(name, grid, block, arguments, 0, nullptr); }}

extern "C" void launch(const char* name, int across, int down, int threads, void** arguments) {
    static const std::map<std::string, Launcher> kernels = {
        ENTRY(thenar_ingest),
        ENTRY(thenar_halve),
        ENTRY(thenar_crop),
        ENTRY(thenar_expose),
        ENTRY(thenar_sample_uint8_float16),
        ENTRY(thenar_sample_uint8_float32),
        ENTRY(thenar_sample_float16_float16),
        ENTRY(thenar_sample_float16_float32),
        ENTRY(thenar_sample_float32_float16),
        ENTRY(thenar_sample_float32_float32),
    };
    kernels.at(name)(dim3(across, down), dim3(threads), arguments);
}
