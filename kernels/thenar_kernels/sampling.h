// What the sampler is asked to do. thenar/backends/nvidia/kernels.py fills the same bytes.
#pragma once

namespace thenar {

constexpr int kMostRegions = 8;
constexpr int kMostPoints = 9;
constexpr int kThreads = 256;
constexpr int kPixelsPerThread = 4;
constexpr int kTile = kThreads * kPixelsPerThread;

struct Half {
    unsigned short bits;
};

struct Region {
    int first_point, points, rows, columns;
};

struct Sampling {
    const void* images;      // (batch, rows, columns, channels)
    const float* keypoints;  // (batch, points, 2), from -1 to 1 across an image
    const float* weights;    // (most points of any region, all regions' pixels)
    void* first;             // The first region: (batch, channels, its rows, its columns)
    void* others;            // The rest, of one size: (batch, regions - 1, channels, rows, columns)
    int batch, rows, columns, channels, points;
    int channels_last;  // Of the outputs.
    float scale;
    int regions;
    Region region[kMostRegions];
};

}  // namespace thenar
