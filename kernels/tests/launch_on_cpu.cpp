// The launcher and its kernels, for a copy of the plugin that runs on the CPU.
#include "on_cpu.h"
// After the above, which stands in for CUDA.
#include "launch.cu"
