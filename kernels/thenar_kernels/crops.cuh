// A photo's pyramid and the crops from it, so that its pixels never leave the GPU. The reference is
// thenar/backends/pyramid.py. The host chooses every view, and defines the THENAR_* constants.
#pragma once

#include "sampler.cuh"

namespace thenar {

struct alignas(4) Rgb {
    unsigned char value[4];
};

struct Photo {
    const unsigned char* source;
    long long row_step, column_step, channel_step;
    Rgb* levels;  // Each is half the size of the one before it.
    int source_rows, source_columns;
    int shrink;  // From the source to the first level.
    float width, height;
    float reduction;  // From the full size to the first level.
};

struct Level {
    Rgb* pixels;
    int rows, columns;
};

struct Point {
    float x, y;
};

__device__ inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline Point operator*(Point a, float by) { return {a.x * by, a.y * by}; }
__device__ inline float length(Point a) { return sqrtf(a.x * a.x + a.y * a.y); }

// A parallelogram in a photo's full-size pixels: its middle, and the way to its right and low edges.
struct View {
    Point centre, right, down;

    __device__ Point to_photo(Point p) const { return centre + right * p.x + down * p.y; }
};

__device__ inline Level level_of(const Photo& photo, int number) {
    Level level = {photo.levels, (photo.source_rows + photo.shrink - 1) / photo.shrink,
                   (photo.source_columns + photo.shrink - 1) / photo.shrink};
    for (int n = 0; n < number; ++n) {
        level = {level.pixels + level.rows * level.columns, (level.rows + 1) / 2, (level.columns + 1) / 2};
    }
    return level;
}

__device__ inline int reflect(int at, int length) {
    at = at < 0 ? -at : at;
    return max(at < length ? at : 2 * length - 2 - at, 0);
}

// Every kernel here takes its photo from blockIdx.y, and shares that photo's work among all its x.
__device__ inline int first_item() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int item_step() { return gridDim.x * blockDim.x; }

}  // namespace thenar

// The first level: the mean of each shrink x shrink block, from pixels at any strides.
extern "C" __global__ void thenar_ingest(const thenar::Photo* photos) {
    using namespace thenar;
    const Photo photo = photos[blockIdx.y];
    const Level level = level_of(photo, 0);
    for (int i = first_item(); i < level.rows * level.columns; i += item_step()) {
        const int top = i / level.columns * photo.shrink, left = i % level.columns * photo.shrink;
        int sum[3] = {}, count = 0;
        for (int y = top; y < min(top + photo.shrink, photo.source_rows); ++y) {
            for (int x = left; x < min(left + photo.shrink, photo.source_columns); ++x, ++count) {
                const unsigned char* pixel = photo.source + y * photo.row_step + x * photo.column_step;
                for (int c = 0; c < 3; ++c) sum[c] += pixel[c * photo.channel_step];
            }
        }
        Rgb mean = {};
        for (int c = 0; c < 3; ++c) mean.value[c] = (sum[c] + count / 2) / count;
        level.pixels[i] = mean;
    }
}

// A later level: the one before it, smoothed by 1 4 6 4 1 each way, at every other pixel.
extern "C" __global__ void thenar_halve(const thenar::Photo* photos, int number) {
    using namespace thenar;
    const Photo photo = photos[blockIdx.y];
    const Level large = level_of(photo, number - 1), small = level_of(photo, number);
    const int binomial[5] = {1, 4, 6, 4, 1};
    for (int i = first_item(); i < small.rows * small.columns; i += item_step()) {
        int sum[3] = {};
#pragma unroll
        for (int y = 0; y < 5; ++y) {
            const int row = reflect(i / small.columns * 2 + y - 2, large.rows);
#pragma unroll
            for (int x = 0; x < 5; ++x) {
                const int column = reflect(i % small.columns * 2 + x - 2, large.columns);
                const Rgb pixel = large.pixels[row * large.columns + column];
                for (int c = 0; c < 3; ++c) sum[c] += binomial[y] * binomial[x] * pixel.value[c];
            }
        }
        Rgb mean = {};
        for (int c = 0; c < 3; ++c) mean.value[c] = (sum[c] + 128) >> 8;
        small.pixels[i] = mean;
    }
}

// (photos, rows, columns, channels), in RGB or grey. Past the edge it is black, or the edge's colour.
extern "C" __global__ void thenar_crop(const thenar::Photo* photos, const thenar::View* views,
                                       unsigned char* crops, int rows, int columns, int channels,
                                       int replicate) {
    using namespace thenar;
    const Photo photo = photos[blockIdx.y];
    const View view = views[blockIdx.y];
    float stride = 2 * fmaxf(length(view.right) / columns, length(view.down) / rows) / photo.reduction;
    int number = 0;
    for (; stride > THENAR_LONGEST_STEP && number + 1 < THENAR_LEVELS; ++number) stride /= 2;
    const Level level = level_of(photo, number);
    const float halvings = 1.0f / (1 << number);
    for (int i = first_item(); i < rows * columns; i += item_step()) {
        const Point in_view = {(2.0f * (i % columns) + 1) / columns - 1, (2.0f * (i / columns) + 1) / rows - 1};
        Point at = (view.to_photo(in_view) * (1 / photo.reduction) + Point{-0.5f, -0.5f}) * halvings;
        if (replicate) {
            at = {fminf(fmaxf(at.x, 0), level.columns - 1), fminf(fmaxf(at.y, 0), level.rows - 1)};
        }
        const Taps x = taps(at.x, level.columns), y = taps(at.y, level.rows);
        float colour[3];
        for (int c = 0; c < 3; ++c) {
            const unsigned char* plane = reinterpret_cast<const unsigned char*>(level.pixels) + c;
            colour[c] = rintf(bilinear(plane, x, y, level.columns, sizeof(Rgb)));
        }
        unsigned char* out = crops + (static_cast<long long>(blockIdx.y) * rows * columns + i) * channels;
        if (channels == 1) {
            out[0] = rintf(0.299f * colour[0] + 0.587f * colour[1] + 0.114f * colour[2]);
        } else {
            for (int c = 0; c < 3; ++c) out[c] = colour[c];
        }
    }
}

// The green level under each cell, whose centre is `weights` times the keypoints; 255 off the photo.
extern "C" __global__ void thenar_expose(const thenar::Photo* photos, const thenar::View* views,
                                         const thenar::Point* keypoints, const float* weights,
                                         unsigned char* exposure, int cells) {
    using namespace thenar;
    const Photo photo = photos[blockIdx.y];
    const Level level = level_of(photo, 0);
    for (int i = first_item(); i < cells; i += item_step()) {
        Point centre = {};
        for (int k = 0; k < THENAR_KEYPOINTS; ++k) {
            centre = centre + keypoints[blockIdx.y * THENAR_KEYPOINTS + k] * weights[i * THENAR_KEYPOINTS + k];
        }
        const Point at = views[blockIdx.y].to_photo(centre);
        unsigned char green = 255;
        if (at.x >= 0 && at.y >= 0 && at.x <= photo.width && at.y <= photo.height) {
            const int x = min(static_cast<int>(at.x / photo.reduction), level.columns - 1);
            const int y = min(static_cast<int>(at.y / photo.reduction), level.rows - 1);
            green = level.pixels[y * level.columns + x].value[1];
        }
        exposure[blockIdx.y * cells + i] = green;
    }
}
