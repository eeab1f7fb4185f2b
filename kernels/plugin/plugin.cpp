// The sampler as a TensorRT plugin. docs/formats.md describes its node.
//
// Nothing here throws or exits: a problem is logged, and returned as TensorRT expects it.
#include <NvInferRuntime.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>
#include <new>

#include "launch.h"

namespace thenar {
namespace {

using namespace nvinfer1;

constexpr char kName[] = "ThenarSampler", kVersion[] = "1";
constexpr int32_t kImages = 0, kKeypoints = 1, kWeights = 2, kInputs = 3, kOutputs = 2;

std::atomic<ILoggerFinder*> logger_finder{nullptr};

// TensorRT's status: zero if there is no problem.
int32_t report(const char* problem) noexcept {
    if (!problem) return 0;
    ILoggerFinder* finder = logger_finder.load();
    if (ILogger* logger = finder ? finder->findLogger() : nullptr) {
        char message[256];
        std::snprintf(message, sizeof message, "%s: %s", kName, problem);
        logger->log(ILogger::Severity::kERROR, message);
    }
    return -1;
}

struct Settings {
    int32_t regions = 0;
    Region region[kMostRegions] = {};
    int32_t half = 0;
    float scale = 1;
};

// ONNX's integers have 64 bits, and a parser may or may not narrow them.
bool read_integers(const PluginField& field, void* target, int32_t most) noexcept {
    if (field.length < 1 || field.length > most) return false;
    for (int32_t i = 0; i < field.length; ++i) {
        int32_t narrow;
        int64_t wide;
        const char* data = static_cast<const char*>(field.data);
        if (field.type == PluginFieldType::kINT32) {
            std::memcpy(&narrow, data + i * sizeof narrow, sizeof narrow);
        } else if (field.type == PluginFieldType::kINT64) {
            std::memcpy(&wide, data + i * sizeof wide, sizeof wide);
            narrow = std::clamp<int64_t>(wide, INT_MIN, INT_MAX);
        } else {
            return false;
        }
        std::memcpy(static_cast<char*>(target) + i * sizeof narrow, &narrow, sizeof narrow);
    }
    return true;
}

const char* read_settings(const PluginFieldCollection* fields, Settings& settings) noexcept {
    for (int32_t i = 0; fields && fields->fields && i < fields->nbFields; ++i) {
        const PluginField& field = fields->fields[i];
        if (!field.name || !field.data) continue;
        if (!std::strcmp(field.name, "regions")) {
            if (field.length % 4 || !read_integers(field, settings.region, 4 * kMostRegions)) {
                return "regions must be four integers for each of 2 to 8 regions";
            }
            settings.regions = field.length / 4;
        } else if (!std::strcmp(field.name, "half")) {
            if (!read_integers(field, &settings.half, 1)) return "half must be one integer";
        } else if (!std::strcmp(field.name, "scale")) {
            if (field.type != PluginFieldType::kFLOAT32 || field.length != 1) return "scale must be one float";
            std::memcpy(&settings.scale, field.data, sizeof settings.scale);
        }
    }
    return check_regions(settings.region, settings.regions, INT_MAX);
}

class Plugin final : public IPluginV3, public IPluginV3OneCore, public IPluginV3OneBuild, public IPluginV3OneRuntime {
public:
    explicit Plugin(const Settings& settings) noexcept : settings_(settings) {}
    Plugin(const Plugin&) = delete;  // The fields point into the object.

    IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
        if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
        if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
        return static_cast<IPluginV3OneCore*>(this);
    }
    IPluginV3* clone() noexcept override { return new (std::nothrow) Plugin(settings_); }
    IPluginV3* attachToContext(IPluginResourceContext*) noexcept override { return clone(); }
    const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &serialised_; }
    const char* getPluginName() const noexcept override { return kName; }
    const char* getPluginVersion() const noexcept override { return kVersion; }
    const char* getPluginNamespace() const noexcept override { return ""; }
    int32_t getNbOutputs() const noexcept override { return kOutputs; }

    int32_t getOutputDataTypes(DataType* types, int32_t outputs, const DataType*, int32_t) const noexcept override {
        std::fill_n(types, outputs, output_type());
        return 0;
    }

    int32_t getOutputShapes(const DimsExprs* in, int32_t inputs, const DimsExprs*, int32_t, DimsExprs* out,
                            int32_t outputs, IExprBuilder& builder) noexcept override {
        if (inputs != kInputs || outputs != kOutputs || in[kImages].nbDims != 4) {
            return report("it takes images (batch, rows, columns, channels), keypoints and weights");
        }
        for (int32_t o = 0; o < kOutputs; ++o) {
            int32_t& axes = out[o].nbDims = 0;
            out[o].d[axes++] = in[kImages].d[0];
            if (o) out[o].d[axes++] = builder.constant(settings_.regions - 1);
            out[o].d[axes++] = in[kImages].d[3];
            out[o].d[axes++] = builder.constant(settings_.region[o].rows);
            out[o].d[axes++] = builder.constant(settings_.region[o].columns);
        }
        return 0;
    }

    bool supportsFormatCombination(int32_t at, const DynamicPluginTensorDesc* all, int32_t,
                                   int32_t) noexcept override {
        const PluginTensorDesc& tensor = all[at].desc;
        if (tensor.format != TensorFormat::kLINEAR) return false;
        if (at == kImages) return is_pixel(tensor.type);
        return tensor.type == (at < kInputs ? DataType::kFLOAT : output_type());
    }

    int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                            int32_t) noexcept override {
        return 0;
    }

    int32_t onShapeChange(const PluginTensorDesc* in, int32_t inputs, const PluginTensorDesc*,
                          int32_t) noexcept override {
        return report(inputs == kInputs ? check_inputs(in) : "it takes three inputs");
    }

    int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc*, const void* const* inputs,
                    void* const* outputs, void*, cudaStream_t stream) noexcept override {
        if (const char* problem = check_inputs(in)) return report(problem);
        const auto& sizes = in[kImages].dims.d;
        Sampling job = {};
        job.images = inputs[kImages];
        job.keypoints = static_cast<const float*>(inputs[kKeypoints]);
        job.weights = static_cast<const float*>(inputs[kWeights]);
        job.first = outputs[0], job.others = outputs[1];
        job.batch = sizes[0], job.rows = sizes[1], job.columns = sizes[2], job.channels = sizes[3];
        job.points = in[kKeypoints].dims.d[1];
        job.scale = settings_.scale, job.regions = settings_.regions;
        std::copy_n(settings_.region, kMostRegions, job.region);
        return report(launch_sampler(job, type_of(in[kImages].type), type_of(output_type()), stream));
    }

private:
    static bool is_pixel(DataType type) noexcept {
        return type == DataType::kUINT8 || type == DataType::kHALF || type == DataType::kFLOAT;
    }
    static Type type_of(DataType type) noexcept {
        return type == DataType::kUINT8 ? Type::kUint8 : type == DataType::kHALF ? Type::kFloat16 : Type::kFloat32;
    }
    DataType output_type() const noexcept { return settings_.half ? DataType::kHALF : DataType::kFLOAT; }

    const char* check_inputs(const PluginTensorDesc* in) const noexcept {
        const Dims &images = in[kImages].dims, &keypoints = in[kKeypoints].dims, &weights = in[kWeights].dims;
        if (images.nbDims != 4 || !is_pixel(in[kImages].type)) {
            return "images must be (batch, rows, columns, channels), in uint8, FP16 or FP32";
        }
        if (keypoints.nbDims != 3 || keypoints.d[0] != images.d[0] || keypoints.d[2] != 2) {
            return "keypoints must be (batch, points, 2)";
        }
        int64_t points = 0, pixels = 0;
        for (int32_t r = 0; r < settings_.regions; ++r) {
            points = std::max<int64_t>(points, settings_.region[r].points);
            pixels += settings_.region[r].rows * settings_.region[r].columns;
        }
        if (weights.nbDims != 2 || weights.d[0] < points || weights.d[1] != pixels) {
            return "weights must be (most points of any region, all regions' pixels)";
        }
        return check_regions(settings_.region, settings_.regions, keypoints.d[1]);
    }

    const Settings settings_;
    const PluginField fields_[3] = {
        {"regions", settings_.region, PluginFieldType::kINT32, 4 * settings_.regions},
        {"half", &settings_.half, PluginFieldType::kINT32, 1},
        {"scale", &settings_.scale, PluginFieldType::kFLOAT32, 1},
    };
    const PluginFieldCollection serialised_ = {3, fields_};
};

class Creator final : public IPluginCreatorV3One {
public:
    IPluginV3* createPlugin(const char*, const PluginFieldCollection* fields, TensorRTPhase) noexcept override {
        Settings settings;
        return report(read_settings(fields, settings)) ? nullptr : new (std::nothrow) Plugin(settings);
    }
    const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }
    const char* getPluginName() const noexcept override { return kName; }
    const char* getPluginVersion() const noexcept override { return kVersion; }
    const char* getPluginNamespace() const noexcept override { return ""; }

private:
    const PluginField fields_[3] = {
        {"regions", nullptr, PluginFieldType::kINT32, 0},
        {"half", nullptr, PluginFieldType::kINT32, 1},
        {"scale", nullptr, PluginFieldType::kFLOAT32, 1},
    };
    const PluginFieldCollection names_ = {3, fields_};
};

}  // namespace
}  // namespace thenar

// TensorRT's registry looks these two up, so the library needs no link to libnvinfer.
#define THENAR_EXPORT extern "C" __attribute__((visibility("default")))

THENAR_EXPORT void setLoggerFinder(nvinfer1::ILoggerFinder* finder) { thenar::logger_finder = finder; }

THENAR_EXPORT nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
    // Never freed: the registry may outlive this library's static objects.
    static nvinfer1::IPluginCreatorInterface* const creator = new (std::nothrow) thenar::Creator;
    count = creator ? 1 : 0;
    return &creator;
}
