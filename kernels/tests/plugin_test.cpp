// Drives the plugin as TensorRT would, with its headers alone: plugin_test LIBRARY [CASES]
//
// With CASES it checks `enqueue`; without, serialisation, shapes and errors.
#include <NvInferRuntime.h>
#include <dlfcn.h>

#include <memory>
#include <string>
#include <utility>

#include "cases.h"

using namespace nvinfer1;
using Plugin = std::unique_ptr<IPluginV3>;

#define EXPECT(condition) \
    if (!(condition)) return std::printf("FAILED at line %d: %s\n", __LINE__, #condition), 1

struct Log : ILogger, ILoggerFinder {
    std::string last;
    void log(Severity, const char* message) noexcept override { last = message; }
    ILogger* findLogger() override { return this; }
    bool said(const char* words) { return std::exchange(last, "").find(words) != std::string::npos; }
} the_log;

IPluginCreatorV3One* creator;

IPluginV3OneBuild& building(const Plugin& plugin) {
    return *static_cast<IPluginV3OneBuild*>(plugin->getCapabilityInterface(PluginCapabilityType::kBUILD));
}

IPluginV3OneRuntime& running(const Plugin& plugin) {
    return *static_cast<IPluginV3OneRuntime*>(plugin->getCapabilityInterface(PluginCapabilityType::kRUNTIME));
}

Plugin create(const std::vector<int64_t>& regions, int32_t half, float scale) {
    const PluginField fields[] = {{"regions", regions.data(), PluginFieldType::kINT64, int32_t(regions.size())},
                                  {"half", &half, PluginFieldType::kINT32, 1},
                                  {"scale", &scale, PluginFieldType::kFLOAT32, 1}};
    const PluginFieldCollection all = {3, fields};
    return Plugin(creator->createPlugin("sampler", &all, TensorRTPhase::kBUILD));
}

// As an engine does when it is saved, loaded and given a context.
Plugin reloaded(Plugin plugin) {
    const Plugin loaded(
        creator->createPlugin("sampler", running(plugin).getFieldsToSerialize(), TensorRTPhase::kRUNTIME));
    plugin.reset();
    return Plugin(loaded ? running(loaded).attachToContext(nullptr) : nullptr);
}

PluginTensorDesc tensor(DataType type, std::vector<int64_t> sizes) {
    PluginTensorDesc result = {};
    result.type = type, result.format = TensorFormat::kLINEAR, result.dims.nbDims = sizes.size();
    std::copy(sizes.begin(), sizes.end(), result.dims.d);
    return result;
}

// Expressions that are all constants.
struct Constant final : IDimensionExpr {
    int64_t value;
    explicit Constant(int64_t value) : value(value) {}
};

struct Constants final : IExprBuilder, apiv::VExprBuilder {
    std::vector<std::unique_ptr<Constant>> made;
    Constants() { mImpl = this; }
    const IDimensionExpr* constant(int64_t value) override {
        return made.emplace_back(new Constant(value)).get();
    }
    const IDimensionExpr* operation(DimensionOperation, const IDimensionExpr&, const IDimensionExpr&) override {
        return nullptr;
    }
    const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&, const IDimensionExpr&) override {
        return nullptr;
    }
};

std::vector<int64_t> values(const DimsExprs& shape) {
    std::vector<int64_t> result;
    for (int i = 0; i < shape.nbDims; ++i) result.push_back(static_cast<const Constant*>(shape.d[i])->value);
    return result;
}

int check_interface() {
    const std::vector<int64_t> regions = {0, 9, 16, 12, 9, 7, 8, 4, 16, 5, 8, 4};
    const Plugin plugin = reloaded(create(regions, 1, 0.25f));
    EXPECT(plugin);
    const PluginField* saved = running(plugin).getFieldsToSerialize()->fields;
    EXPECT(saved[0].length == 12);
    EXPECT(std::equal(regions.begin(), regions.end(), static_cast<const int32_t*>(saved[0].data)));
    EXPECT(*static_cast<const int32_t*>(saved[1].data) == 1 && *static_cast<const float*>(saved[2].data) == 0.25f);

    Constants sizes;
    DimsExprs shapes[3] = {{4, {sizes.constant(7), sizes.constant(64), sizes.constant(48), sizes.constant(3)}}};
    DimsExprs out[2];
    EXPECT(!building(plugin).getOutputShapes(shapes, 3, nullptr, 0, out, 2, sizes));
    EXPECT(values(out[0]) == std::vector<int64_t>({7, 3, 16, 12}));
    EXPECT(values(out[1]) == std::vector<int64_t>({7, 2, 3, 8, 4}));

    DynamicPluginTensorDesc all[5] = {};
    for (int at = 0; at < 5; ++at) {
        all[at].desc = tensor(DataType::kHALF, {});
        EXPECT(building(plugin).supportsFormatCombination(at, all, 3, 2) == (at != 1 && at != 2));
    }

    PluginTensorDesc in[] = {tensor(DataType::kHALF, {7, 64, 48, 3}), tensor(DataType::kFLOAT, {7, 21, 2}),
                             tensor(DataType::kFLOAT, {9, 256})};
    void* const nowhere[3] = {};
    EXPECT(!running(plugin).onShapeChange(in, 3, nullptr, 2));
    EXPECT(running(plugin).enqueue(in, nullptr, nowhere, nowhere, nullptr, nullptr) && the_log.said("null"));
    in[1].dims.d[1] = 20;
    EXPECT(running(plugin).onShapeChange(in, 3, nullptr, 2) && the_log.said("not all given"));
    in[2].dims.d[1] = 255;
    EXPECT(running(plugin).enqueue(in, nullptr, nowhere, nowhere, nullptr, nullptr) && the_log.said("weights"));

    EXPECT(!creator->createPlugin("sampler", nullptr, TensorRTPhase::kBUILD) && the_log.said("2 to 8"));
    EXPECT(!create(std::vector<int64_t>(36, 1), 0, 1) && the_log.said("2 to 8"));
    EXPECT(!create({0, 10, 8, 8, 0, 1, 8, 8}, 0, 1) && the_log.said("1 to 9"));
    EXPECT(!create({0, 1, 8, 8, 0, 1, 8, (1LL << 32) + 8}, 0, 1) && the_log.said("2048"));
    return 0;
}

const char* enqueue(const thenar::Sampling& job, thenar::Type given, thenar::Type wanted) {
    const int* table = &job.region[0].first_point;
    const Plugin plugin =
        reloaded(create({table, table + 4 * job.regions}, wanted == thenar::Type::kFloat16, job.scale));
    int64_t pixels = 0;
    for (const thenar::Region& region : job.region) pixels += region.rows * region.columns;
    const DataType types[] = {DataType::kUINT8, DataType::kHALF, DataType::kFLOAT};
    const PluginTensorDesc in[] = {tensor(types[int(given)], {job.batch, job.rows, job.columns, job.channels}),
                                   tensor(DataType::kFLOAT, {job.batch, job.points, 2}),
                                   tensor(DataType::kFLOAT, {thenar::kMostPoints, pixels})};
    const void* const inputs[] = {job.images, job.keypoints, job.weights};
    void* const outputs[] = {job.first, job.others};
    return running(plugin).enqueue(in, nullptr, inputs, outputs, nullptr, nullptr) ? the_log.last.c_str() : nullptr;
}

int main(int count, char** arguments) {
    void* library = dlopen(arguments[1], RTLD_NOW);
    EXPECT(library);
    reinterpret_cast<void (*)(ILoggerFinder*)>(dlsym(library, "setLoggerFinder"))(&the_log);
    int32_t creators = 0;
    const auto get = reinterpret_cast<IPluginCreatorInterface* const* (*)(int32_t&)>(dlsym(library, "getCreators"));
    creator = static_cast<IPluginCreatorV3One*>(*get(creators));
    EXPECT(creators == 1);
    return count > 2 ? run_cases(arguments[2], false, enqueue) : check_interface();
}
