// One launch turns a batch of images and their keypoints into all the aligned regions.
//
// A region's sampling grid is a constant matrix times its keypoints, so nothing here knows of
// splines or of hands. It needs no system header, so nvcc, NVRTC and the CPU tests all take it.
#pragma once

#include "sampling.h"

namespace thenar {

#ifdef __CUDACC__
__device__ inline float widen(Half value) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
    return result;
}

__device__ inline void store(Half& target, float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    target.bits = bits;
}
#else
float widen(Half value);
void store(Half& target, float value);
#endif

__device__ inline float widen(unsigned char value) { return value; }
__device__ inline float widen(float value) { return value; }
__device__ inline void store(float& target, float value) { target = value; }

// The two pixels on either side of a position along one axis, and their shares.
struct Taps {
    int low, high;
    float low_share, high_share;
};

// Both pixels lie within the image whatever the position. Beyond its edge their shares are zero.
__device__ inline Taps taps(float position, int length) {
    // fmaxf drops a NaN, which thus lands outside.
    const float bounded = fminf(fmaxf(position, -2.0f), length + 1.0f);
    const float floored = floorf(bounded), past = bounded - floored;
    const int at = static_cast<int>(floored);
    const int low = min(max(at, 0), length - 1), high = min(max(at + 1, 0), length - 1);
    return {low, high, low == at ? 1.0f - past : 0.0f, high == at + 1 ? past : 0.0f};
}

template <class In>
__device__ inline float bilinear(const In* __restrict__ image, Taps x, Taps y, int columns, int step) {
    const int top = y.low * columns, bottom = y.high * columns;
    return y.low_share * (x.low_share * widen(image[(top + x.low) * step]) +
                          x.high_share * widen(image[(top + x.high) * step])) +
           y.high_share * (x.low_share * widen(image[(bottom + x.low) * step]) +
                           x.high_share * widen(image[(bottom + x.high) * step]));
}

// Each block takes one tile of one region, and keeps its weights in registers over several images.
template <class In, class Out, bool kGrey>
__device__ inline void sample_tile(const Sampling& s) {
    int index = -1, start = 0, column = 0, all_pixels = 0;
    for (int r = 0, tile = blockIdx.x; r < s.regions; ++r) {
        const int pixels = s.region[r].rows * s.region[r].columns;
        if (tile >= 0 && tile * kTile < pixels) {
            index = r, start = tile * kTile + threadIdx.x, column = all_pixels;
        }
        tile -= (pixels + kTile - 1) / kTile;
        all_pixels += pixels;
    }
    if (index < 0) return;
    const Region region = s.region[index];
    const int pixels = region.rows * region.columns, channels = kGrey ? 1 : s.channels;
    const int pixel_step = s.channels_last ? channels : 1, channel_step = s.channels_last ? 1 : pixels;

    float weights[kPixelsPerThread][kMostPoints];
#pragma unroll
    for (int j = 0; j < kPixelsPerThread; ++j) {
#pragma unroll
        for (int k = 0; k < kMostPoints; ++k) {
            const int pixel = start + j * kThreads;
            const bool used = k < region.points && pixel < pixels;
            weights[j][k] = used ? s.weights[k * all_pixels + column + pixel] : 0.0f;
        }
    }

    for (long long n = blockIdx.y; n < s.batch; n += gridDim.y) {
        const float* points = s.keypoints + (n * s.points + region.first_point) * 2;
        float x[kPixelsPerThread] = {}, y[kPixelsPerThread] = {};
#pragma unroll
        for (int k = 0; k < kMostPoints; ++k) {
            if (k >= region.points) break;
            const float point_x = points[2 * k], point_y = points[2 * k + 1];
#pragma unroll
            for (int j = 0; j < kPixelsPerThread; ++j) {
                x[j] += weights[j][k] * point_x;
                y[j] += weights[j][k] * point_y;
            }
        }
        const In* image = static_cast<const In*>(s.images) + n * s.rows * s.columns * channels;
        const long long slot = index ? n * (s.regions - 1) + index - 1 : n;
        Out* __restrict__ out = static_cast<Out*>(index ? s.others : s.first) + slot * pixels * channels;
#pragma unroll
        for (int j = 0; j < kPixelsPerThread; ++j) {
            const int pixel = start + j * kThreads;
            if (pixel >= pixels) break;
            const Taps across = taps(0.5f * s.columns * x[j] + 0.5f * (s.columns - 1), s.columns);
            const Taps down = taps(0.5f * s.rows * y[j] + 0.5f * (s.rows - 1), s.rows);
            for (int c = 0; c < channels; ++c) {
                const float value = bilinear(image + c, across, down, s.columns, channels);
                store(out[pixel * pixel_step + c * channel_step], value * s.scale);
            }
        }
    }
}

}  // namespace thenar

// Launch with kThreads threads, a block in x for each tile, and any number of blocks in y.
#define THENAR_SAMPLER(name, In, Out)                                               \
    extern "C" __global__ void name(const __grid_constant__ thenar::Sampling job) { \
        if (job.channels == 1) {                                                    \
            thenar::sample_tile<In, Out, true>(job);                                \
        } else {                                                                    \
            thenar::sample_tile<In, Out, false>(job);                               \
        }                                                                           \
    }

THENAR_SAMPLER(thenar_sample_uint8_float16, unsigned char, thenar::Half)
THENAR_SAMPLER(thenar_sample_uint8_float32, unsigned char, float)
THENAR_SAMPLER(thenar_sample_float16_float16, thenar::Half, thenar::Half)
THENAR_SAMPLER(thenar_sample_float16_float32, thenar::Half, float)
THENAR_SAMPLER(thenar_sample_float32_float16, float, thenar::Half)
THENAR_SAMPLER(thenar_sample_float32_float32, float, float)
