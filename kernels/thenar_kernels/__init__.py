"""The CUDA kernels' source, which the SDK compiles on first use, and the plugin if it was built."""
