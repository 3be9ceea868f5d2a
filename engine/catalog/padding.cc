// The padding modules.
#include "engine/catalog/entry.h"
#include "kernels/reference/windows.h"

namespace gradgate::catalog {
namespace {

using reference::Border;

struct Pad {
  // Before and after, for width, height and depth.
  Ints amounts = {1, 2, 2, 0, 0, 1};
  double value = 0;
};

Entries InDims(int64_t dims) {
  const Rows<Pad> shared = {
      {"default", {}}, {"crop", {{-1, 2, 1, -1, -1, 0}}}, {"wide", {{7, 4, 0, 1, 1, 0}}}};
  const Pad excessive{{9, 0, 0, 0, 0, 0}}, nothing_left{{-5, -4, 0, 0, 0, 0}};
  const auto entry = [&](const std::string& stem, const char* name, Border border,
                         const Rows<Pad>& own) -> Entry {
    const auto build = [=](Builder& b, const Pad& o) {
      const Ints amounts(o.amounts.begin(), o.amounts.begin() + 2 * dims);
      const Module module(Named(stem, dims), {amounts},
                          stem == "ConstantPad" ? Keywords{{"value", o.value}} : Keywords());
      const Slot x = b.Images(dims);
      return b.Finish([=] { return module.Forward({*x}); },
                      [=] { return reference::Pad(*x, amounts, border, o.value); });
    };
    return {Named(stem, dims), Named(name, dims), ImageSizes(dims),
            Cases(build, Join(shared, own), {kNoBatch, kEmptyBatch, kChannelsLast}),
            kRealAndComplex};
  };
  const Rows<Pad> filled = {{"overcropped", nothing_left, kBatch, "narrow"},
                            {"scalar", {}, kScalar, "two times the input dimension"}};
  const Row<Pad> wrong_dims{
      "wrong_dims", {}, kExtraDims, "Padding size|Only 2D, 3D, 4D, 5D padding"};
  return {
      entry("ReflectionPad", "reflection_pad", Border::kReflect,
            {{"excessive", excessive, kBatch, "Padding size should be less than"}, wrong_dims}),
      entry("ReplicationPad", "replication_pad", Border::kReplicate,
            {{"excessive", excessive},
             {"overcropped", nothing_left, kBatch, dims == 1 ? "too small" : "Calculated output"},
             wrong_dims}),
      entry("CircularPad", "circular_pad", Border::kCircular,
            {{"excessive", excessive, kBatch, "wrapping around more than once"},
             {"overcropped", nothing_left, kBatch, "Negative padding value"},
             {"wrong_dims", {}, kExtraDims, "D input (got"}}),
      entry("ZeroPad", "zero_pad", Border::kConstant, filled),
      entry("ConstantPad", "constant_pad", Border::kConstant,
            Join(filled, {{"value", {.value = 2.5}}})),
  };
}

}  // namespace

Entries Padding() { return Concatenated({InDims(1), InDims(2), InDims(3)}); }

}  // namespace gradgate::catalog
