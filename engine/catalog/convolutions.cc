// Convolutions, nn.Fold and nn.Unfold.
#include <cmath>
#include <functional>

#include "engine/catalog/entry.h"
#include "engine/catalog/window.h"
#include "kernels/reference/windows.h"

namespace gradgate::catalog {
namespace {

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
  bool first_call = false;
};

using O = const Conv&;

const char* ModeOf(Border border) {
  if (border == Border::kReflect) return "reflect";
  if (border == Border::kReplicate) return "replicate";
  return border == Border::kCircular ? "circular" : "zeros";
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

// Which of the convolution modules.
struct Kind {
  int64_t dims = 1;
  bool transposed = false;
  // It learns the number of input channels, and makes its parameters, at its first call.
  bool lazy = false;

  std::string name() const {
    return Named(std::string(lazy ? "Lazy" : "") + (transposed ? "ConvTranspose" : "Conv"), dims);
  }
};

Keywords OptionsOf(const Builder& b, O o, const Kind& kind) {
  const ref::Window window = o.window.In(kind.dims);
  py::Object padding = window.padding;
  if (o.padding != Conv::kExplicit) padding = o.padding == Conv::kSame ? "same" : "valid";
  Keywords options = {{"out_channels", b.size("filters")},
                      {"kernel_size", window.kernel},
                      {"stride", window.stride},
                      {"padding", padding},
                      {"dilation", window.dilation},
                      {"groups", o.groups},
                      {"bias", o.bias},
                      {"padding_mode", ModeOf(o.border)}};
  if (!kind.lazy) options.push_back({"in_channels", b.size("channels")});
  if (kind.transposed) options.push_back({"output_padding", Last(kind.dims, o.output_padding)});
  return options;
}

// Each call is the first call of a new lazy module. The decomposition draws the same parameters.
Instance FirstCall(Builder& b, O o, const Kind& kind) {
  const Keywords options = OptionsOf(b, o, kind);
  const Slot x = b.Images(kind.dims);
  const int64_t channels = b.size("channels"), filters = b.size("filters");
  Ints shape =
      kind.transposed ? Ints{channels, filters / o.groups} : Ints{filters, channels / o.groups};
  for (const int64_t size : o.window.In(kind.dims).kernel) shape.push_back(size);
  const double bound = 1 / std::sqrt(ElementCount({shape.begin() + 1, shape.end()}));
  return b.Finish(
      [=] {
        Keywords placed = options;
        placed.insert(placed.end(), {{"dtype", x->dtype()}, {"device", x->device()}});
        return Module(kind.name(), {}, placed).Forward({*x});
      },
      [=] {
        const auto drawn = [&](const Ints& sizes) {
          return x->new_empty(sizes).Call("uniform_", {-bound, bound});
        };
        const Tensor weight = drawn(shape), bias = drawn({filters});
        return Decomposed(*x, weight, bias, o, kind.transposed);
      });
}

Instance Convolution(const Kind& kind, Builder& b, O o) {
  if (o.first_call) return FirstCall(b, o, kind);
  const Module module(kind.name(), {}, OptionsOf(b, o, kind));
  const Slot x = b.Images(kind.dims);
  if (kind.lazy) module.Forward({CallTorch("zeros", {x->sizes()})});
  const NamedSlots p = b.Parameters(module);
  // Each weight meets each window once; a transposed convolution has a window for each input.
  const Ints sizes = b.Spatial(kind.dims);
  const bool one_each = kind.transposed || o.padding == Conv::kSame;
  b.MultiplyAdds(
      ElementCount(b.Batched(one_each ? sizes : ref::WindowCounts(sizes, o.window.In(kind.dims)))) *
      p["weight"].numel());
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return Decomposed(*x, p["weight"], p["bias"], o, kind.transposed); });
}

Entries InDims(int64_t dims) {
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
                   {"wrong_dims", {}, kExtraDims, "(unbatched) or"}});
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
  // The lazy modules call the same operators, so they need no sweep of their own.
  std::vector<NamedSize> fixed = sizes;
  for (NamedSize& size : fixed) size.least = size.most = size.value;
  const auto eager = [&](bool transposed, const char* name, const Rows<Conv>& rows) -> Entry {
    const Kind kind{dims, transposed};
    return {kind.name(), Named(name, dims), sizes,
            Cases(std::bind_front(Convolution, kind), rows, {kNoBatch, kEmptyBatch, kChannelsLast}),
            kRealAndComplex};
  };
  const auto lazy = [&](bool transposed) -> Entry {
    const Kind kind{dims, transposed, true};
    return {kind.name(), "", fixed,
            Cases(std::bind_front(Convolution, kind),
                  Join(basic, {{"first_call", {.groups = 2, .first_call = true}}}), {kNoBatch})};
  };
  return {eager(false, "conv", direct), eager(true, "conv_transpose", transposing), lazy(false),
          lazy(true)};
}

Instance Unfold(Builder& b, const Sliding& o) {
  const ref::Window w = o.In(2);
  const Module module("Unfold", {w.kernel, w.dilation, w.padding, w.stride});
  const Slot x = b.Images(2);
  return b.Finish([=] { return module.Forward({*x}); }, [=] { return ref::Im2col(*x, w); });
}

Instance Fold(Builder& b, const Sliding& o) {
  const ref::Window w = o.In(2);
  const Ints sizes = b.Spatial(2);
  const Module module("Fold", {sizes, w.kernel, w.dilation, w.padding, w.stride});
  const Slot x = b.Input("input", b.Batched({b.size("channels") * ElementCount(w.kernel),
                                             ElementCount(ref::WindowCounts(sizes, w))}));
  return b.Finish([=] { return module.Forward({*x}); }, [=] { return ref::Col2im(*x, sizes, w); });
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

Entries Convolutions() { return Concatenated({InDims(1), InDims(2), InDims(3), Patches()}); }

}  // namespace gradgate::catalog
