#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/fold.h>

#include "kernels/reference/windows.h"
#include "engine/catalog/entry.h"
#include "engine/catalog/window.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;
using ref::Border;

struct Conv {
  Sliding window;
  Border border = Border::kConstant;
  // Padding by name.
  enum { kExplicit, kSame, kValid } padding = kExplicit;
  Ints output_padding = {0};
  int64_t groups = 1;
  bool bias = true;
};

using O = const Conv&;

nn::detail::conv_padding_mode_t ModeOf(Border border) {
  if (border == Border::kReflect) return torch::kReflect;
  if (border == Border::kReplicate) return torch::kReplicate;
  if (border == Border::kCircular) return torch::kCircular;
  return torch::kZeros;
}

Tensor Decomposed(const Tensor& x, const Tensor& weight, const Tensor& bias, O o, bool transposed) {
  const int64_t dims = weight.dim() - 2;
  ref::Window window = o.window.In(dims);
  if (transposed)
    return ref::TransposedConvolution(x, weight, bias, window, o.groups,
                                      Last(dims, o.output_padding));
  Ints amounts;
  for (int64_t d = dims - 1; d >= 0; --d) {
    const int64_t total = o.padding == Conv::kSame ? window.dilation[d] * (window.kernel[d] - 1)
                                                   : 2 * window.padding[d];
    amounts.insert(amounts.end(), {total / 2, total - total / 2});
    window.padding[d] = 0;
  }
  return ref::Convolution(ref::Pad(x, amounts, o.border), weight, bias, window, o.groups);
}

template <typename Impl, int64_t kDims, bool kTransposed>
Instance Module(Builder& b, O o) {
  const ref::Window window = o.window.In(kDims);
  using Options =
      std::conditional_t<kTransposed, nn::ConvTransposeOptions<kDims>, nn::ConvOptions<kDims>>;
  auto options = Options(b.size("channels"), b.size("filters"), window.kernel)
                     .stride(window.stride)
                     .padding(torch::ExpandingArray<kDims>(window.padding))
                     .dilation(window.dilation)
                     .groups(o.groups)
                     .bias(o.bias)
                     .padding_mode(ModeOf(o.border));
  if constexpr (kTransposed) {
    options.output_padding(Last(kDims, o.output_padding));
  } else {
    if (o.padding == Conv::kSame) options.padding(torch::kSame);
    if (o.padding == Conv::kValid) options.padding(torch::kValid);
  }
  const auto module = std::make_shared<Impl>(options);
  const Slot x = b.Images(kDims), weight = b.Parameter("weight", module->weight),
             bias = b.Parameter("bias", module->bias);
  // Each weight meets each window once; a transposed convolution has a window for each input.
  const Ints sizes = b.Spatial(kDims);
  const bool one_each = kTransposed || o.padding == Conv::kSame;
  b.MultiplyAdds(
      c10::multiply_integers(b.Batched(one_each ? sizes : ref::WindowCounts(sizes, window))) *
      weight->numel());
  return b.Finish([=] { return module->forward(*x); },
                  [=] { return Decomposed(*x, *weight, *bias, o, kTransposed); });
}

// libtorch has no lazy modules. This is the operator that one calls, with a weight that is shaped
// after the input.
auto Lazy(int64_t dims, bool transposed) {
  return [=](Builder& b, O o) {
    const ref::Window window = o.window.In(dims);
    const Slot x = b.Images(dims);
    const int64_t channels = x->size(1), filters = b.size("filters");
    Ints shape =
        transposed ? Ints{channels, filters / o.groups} : Ints{filters, channels / o.groups};
    shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
    const Slot weight = b.Weight("weight", shape),
               bias = o.bias ? b.Weight("bias", {filters}) : Builder::Absent();
    return b.Finish(
        [=] {
          return at::convolution(*x, *weight, *bias, window.stride, window.padding, window.dilation,
                                 transposed, Last(dims, o.output_padding), o.groups);
        },
        [=] { return Decomposed(*x, *weight, *bias, o, transposed); });
  };
}

using Build = Instance (*)(Builder&, O);

Entries InDims(int64_t dims, Build forward, Build transposed) {
  const Rows<Conv> basic = {{"default", {}},
                            {"stride", {{.stride = {1, 3, 2}}}},
                            {"padding", {{.padding = {0, 1, 2}}}},
                            {"groups", {.groups = 2}},
                            {"no_bias", {.bias = false}}};
  const Rows<Conv> shared =
      Join(basic, {{"dilation", {{.dilation = {1, 3, 2}}}},
                   {"depthwise", {.groups = 4}},
                   {"pointwise", {{.kernel = {1}}}},
                   {"indivisible", {.groups = 3}, kBatch, "divisible by groups"},
                   {"wrong_dims", {}, kExtraDims, "Expected"}});
  const Sliding padded{.padding = {1, 1, 2}};
  const Rows<Conv> direct =
      Join(shared, {{"same", {.window = {.kernel = {3, 3, 2}}, .padding = Conv::kSame}},
                    {"valid", {.padding = Conv::kValid}},
                    {"reflect", {padded, Border::kReflect}},
                    {"replicate", {padded, Border::kReplicate}},
                    {"circular", {padded, Border::kCircular}},
                    {"strided_same",
                     {.window = {.stride = {2}}, .padding = Conv::kSame},
                     kBatch,
                     "not supported for strided"},
                    {"large_kernel", {{.kernel = {9}}}, kBatch, "Kernel size can't be greater"}});
  const Rows<Conv> transposing = Join(
      shared,
      {{"output_padding", {.window = {.stride = {2}, .padding = {1}}, .output_padding = {1, 0, 1}}},
       {"large_output_padding",
        {.output_padding = {1}},
        kBatch,
        "output padding must be smaller"}});
  std::vector<NamedSize> sizes = ImageSizes(dims);
  sizes.push_back({"filters", 4, 64, 1, 17});
  // The modules above sweep the same operators.
  std::vector<NamedSize> fixed = sizes;
  for (NamedSize& size : fixed) size.least = size.most = size.value;
  const auto forms = {kNoBatch, kEmptyBatch, kChannelsLast};
  return {{Named("Conv", dims), Named("conv", dims), sizes, Cases(forward, direct, forms),
           kRealAndComplex},
          {Named("ConvTranspose", dims), Named("conv_transpose", dims), sizes,
           Cases(transposed, transposing, forms), kRealAndComplex},
          {Named("LazyConv", dims), "", fixed, Cases(Lazy(dims, false), basic)},
          {Named("LazyConvTranspose", dims), "", fixed, Cases(Lazy(dims, true), basic)}};
}

Instance Unfold(Builder& b, const Sliding& o) {
  const ref::Window w = o.In(2);
  const auto options =
      nn::UnfoldOptions(w.kernel).stride(w.stride).padding(w.padding).dilation(w.dilation);
  const Slot x = b.Images(2);
  return b.Finish([=] { return nn::UnfoldImpl(options).forward(*x); },
                  [=] { return ref::Im2col(*x, w); });
}

Instance Fold(Builder& b, const Sliding& o) {
  const ref::Window w = o.In(2);
  const Ints sizes = b.Spatial(2);
  const auto options =
      nn::FoldOptions(sizes, w.kernel).stride(w.stride).padding(w.padding).dilation(w.dilation);
  const Slot x = b.Input("input", b.Batched({b.size("channels") * c10::multiply_integers(w.kernel),
                                             c10::multiply_integers(ref::WindowCounts(sizes, w))}));
  return b.Finish([=] { return nn::FoldImpl(options).forward(*x); },
                  [=] { return ref::Col2im(*x, sizes, w); });
}

Entries Patches() {
  const Rows<Sliding> rows = {
      {"default", {}},
      {"stride", {.stride = {3, 2}}},
      {"padding", {.padding = {1, 2}}},
      {"dilation", {.dilation = {3, 2}}},
      {"zero_dilation", {.dilation = {0}}, kBatch, "dilation should be greater than zero"}};
  return {{"Unfold", "im2col", ImageSizes(2), Cases(Unfold, rows, {kEmptyBatch}), kRealAndComplex},
          {"Fold", "col2im", ImageSizes(2), Cases(Fold, rows, {kNoBatch, kEmptyBatch}),
           kRealAndComplex}};
}

}  // namespace

Entries Convolutions() {
  return Concatenated(
      {InDims(1, Module<nn::Conv1dImpl, 1, false>, Module<nn::ConvTranspose1dImpl, 1, true>),
       InDims(2, Module<nn::Conv2dImpl, 2, false>, Module<nn::ConvTranspose2dImpl, 2, true>),
       InDims(3, Module<nn::Conv3dImpl, 3, false>, Module<nn::ConvTranspose3dImpl, 3, true>),
       Patches()});
}

}  // namespace gradgate::catalog
