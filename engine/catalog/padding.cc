#include <torch/nn/modules/padding.h>

#include "kernels/reference/windows.h"
#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
using reference::Border;

struct Pad {
  // Before and after, for width, height and depth.
  Ints amounts = {1, 2, 2, 0, 0, 1};
  double value = 0;
};

using Native = Tensor (*)(const Tensor& x, const Ints& amounts, double value);

template <typename Impl>
Tensor Module(const Tensor& x, const Ints& amounts, double /*value*/) {
  return Impl(decltype(Impl::options)(amounts)).forward(x);
}

template <typename Impl>
Tensor Filling(const Tensor& x, const Ints& amounts, double value) {
  return Impl(decltype(Impl::options)(amounts, value)).forward(x);
}

// libtorch has no module for it.
Tensor Circular(const Tensor& x, const Ints& amounts, double /*value*/) {
  return at::pad(x, amounts, "circular");
}

Entries InDims(int64_t dims, Native reflect, Native replicate, Native zero, Native constant) {
  const Rows<Pad> shared = {
      {"default", {}}, {"crop", {{-1, 2, 1, -1, -1, 0}}}, {"wide", {{7, 4, 0, 1, 1, 0}}}};
  const Pad excessive{{9, 0, 0, 0, 0, 0}}, nothing_left{{-5, -4, 0, 0, 0, 0}};
  const auto entry = [&](const char* module, const char* name, Border border, Native native,
                         const Rows<Pad>& own) -> Entry {
    const auto build = [=](Builder& b, const Pad& o) {
      const Ints amounts(o.amounts.begin(), o.amounts.begin() + 2 * dims);
      const Slot x = b.Images(dims);
      return b.Finish([=] { return native(*x, amounts, o.value); },
                      [=] { return reference::Pad(*x, amounts, border, o.value); });
    };
    return {Named(module, dims), Named(name, dims), ImageSizes(dims),
            Cases(build, Join(shared, own), {kNoBatch, kEmptyBatch, kChannelsLast}),
            kRealAndComplex};
  };
  const Rows<Pad> filled = {{"overcropped", nothing_left, kBatch, "narrow"},
                            {"scalar", {}, kScalar, "two times the input dimension"}};
  const Row<Pad> wrong_dims{"wrong_dims", {}, kExtraDims, "Padding size"};
  return {
      entry("ReflectionPad", "reflection_pad", Border::kReflect, reflect,
            {{"excessive", excessive, kBatch, "Padding size should be less than"}, wrong_dims}),
      entry("ReplicationPad", "replication_pad", Border::kReplicate, replicate,
            {{"excessive", excessive},
             {"overcropped", nothing_left, kBatch, dims == 1 ? "too small" : "Calculated output"},
             wrong_dims}),
      entry("CircularPad", "circular_pad", Border::kCircular, Circular,
            {{"excessive", excessive, kBatch, "wrapping around more than once"},
             {"overcropped", nothing_left, kBatch, "Negative padding value"},
             wrong_dims}),
      entry("ZeroPad", "zero_pad", Border::kConstant, zero, filled),
      entry("ConstantPad", "constant_pad", Border::kConstant, constant,
            Join(filled, {{"value", {.value = 2.5}}})),
  };
}

}  // namespace

Entries Padding() {
  return Concatenated({InDims(1, Module<nn::ReflectionPad1dImpl>, Module<nn::ReplicationPad1dImpl>,
                              Module<nn::ZeroPad1dImpl>, Filling<nn::ConstantPad1dImpl>),
                       InDims(2, Module<nn::ReflectionPad2dImpl>, Module<nn::ReplicationPad2dImpl>,
                              Module<nn::ZeroPad2dImpl>, Filling<nn::ConstantPad2dImpl>),
                       InDims(3, Module<nn::ReflectionPad3dImpl>, Module<nn::ReplicationPad3dImpl>,
                              Module<nn::ZeroPad3dImpl>, Filling<nn::ConstantPad3dImpl>)});
}

}  // namespace gradgate::catalog
