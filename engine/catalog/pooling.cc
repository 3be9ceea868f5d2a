#include "kernels/reference/pooling.h"

#include <torch/nn/modules/pooling.h>

#include "engine/catalog/entry.h"
#include "engine/catalog/window.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;

struct Pool {
  Sliding window = {.stride = {2}};
  bool count_padding = true;
  std::optional<int64_t> divisor;
  double power = 2;
  // Of an adaptive pool's output.
  Ints counts = {2, 3, 3};
  // A fractional pool's output size is given as a ratio.
  bool ratio = false;
  bool indices = false;
};

using O = const Pool&;

template <typename Impl>
Instance FinishMax(Builder& b, O o, const Slot& x,
                   const std::function<decltype(Impl::options)()>& options,
                   const std::function<ref::Maxima()>& maxima) {
  return b.Finish(
      [=]() -> Outputs {
        Impl module(options());
        if (o.indices) return module.forward_with_indices(*x);
        return module.forward(*x);
      },
      [=]() -> Outputs {
        const auto [values, positions] = maxima();
        return {values, o.indices ? positions : Tensor()};
      });
}

template <typename Impl, int64_t kDims>
Instance Max(Builder& b, O o) {
  const ref::Window w = o.window.In(kDims);
  const auto options = nn::MaxPoolOptions<kDims>(w.kernel)
                           .stride(w.stride)
                           .padding(w.padding)
                           .dilation(w.dilation)
                           .ceil_mode(w.ceil_mode);
  const Slot x = b.Images(kDims);
  return FinishMax<Impl>(b, o, x, [=] { return options; }, [=] { return ref::MaxPool(*x, w); });
}

template <typename Impl, int64_t kDims>
Instance AdaptiveMax(Builder& b, O o) {
  const Ints counts = Last(kDims, o.counts);
  const Slot x = b.Images(kDims);
  return FinishMax<Impl>(
      b, o, x, [=] { return decltype(Impl::options)(counts); },
      [=] { return ref::AdaptiveMaxPool(*x, counts); });
}

// PyTorch places the windows with arithmetic in the input's dtype. With windows 1.5 apart and
// shifts in quarters that is exact, so every dtype has the same windows.
template <typename Impl, int64_t kDims>
Instance Fractional(Builder& b, O o) {
  const Ints kernel(kDims, 2);
  Ints counts;
  for (const int64_t size : b.Spatial(kDims)) counts.push_back(2 * (size - 2) / 3 + 1);
  const Slot x = b.Images(kDims);
  const bool batched = b.form() != kNoBatch;
  const Slot shifts = b.Constant(
      "random_samples", b.Integers({batched ? x->size(0) : 1, b.size("channels"), kDims}, 4) / 4);
  const auto options = [=] {
    // In two dimensions PyTorch wants the width's shift first.
    auto made = nn::FractionalMaxPoolOptions<kDims>(kernel)._random_samples(
        kDims == 2 ? shifts->flip(2) : *shifts);
    return o.ratio ? made.output_ratio(torch::ExpandingArray<kDims, double>(0.625))
                   : made.output_size(torch::ExpandingArray<kDims>(counts));
  };
  return FinishMax<Impl>(b, o, x, options, [=] {
    return ref::FractionalMaxPool(*x, kernel, counts, batched ? *shifts : shifts->squeeze(0));
  });
}

template <typename Impl, int64_t kDims>
Instance Unpool(Builder& b, O o) {
  const ref::Window w = o.window.In(kDims);
  const Ints sizes = b.Spatial(kDims);
  Ints shape = sizes;
  shape.insert(shape.begin(), b.size("channels"));
  const Tensor positions = ref::MaxPool(b.Values(b.Batched(shape)), w).positions;
  const Slot x = b.Input("input", positions.sizes().vec()),
             indices = b.Constant("indices", positions);
  const auto options = nn::MaxUnpoolOptions<kDims>(w.kernel).stride(w.stride).padding(w.padding);
  // libtorch reads an output size only if it has a batch and channels before it.
  shape.insert(shape.begin(), 1);
  return b.Finish([=] { return Impl(options).forward(*x, *indices, shape); },
                  [=] { return ref::MaxUnpool({*x, *indices}, sizes); });
}

template <typename Impl, int64_t kDims>
Instance Average(Builder& b, O o) {
  const ref::Window w = o.window.In(kDims);
  const auto options = nn::AvgPoolOptions<kDims>(w.kernel)
                           .stride(w.stride)
                           .padding(w.padding)
                           .ceil_mode(w.ceil_mode)
                           .count_include_pad(o.count_padding)
                           .divisor_override(o.divisor);
  const Slot x = b.Images(kDims);
  return b.Finish([=] { return Impl(options).forward(*x); },
                  [=] { return ref::AveragePool(*x, w, o.count_padding, o.divisor); });
}

template <typename Impl, int64_t kDims>
Instance AdaptiveAverage(Builder& b, O o) {
  const Ints counts = Last(kDims, o.counts);
  const Slot x = b.Images(kDims);
  return b.Finish([=] { return Impl(decltype(Impl::options)(counts)).forward(*x); },
                  [=] { return ref::AdaptiveAveragePool(*x, counts); });
}

template <typename Impl, int64_t kDims>
Instance Lp(Builder& b, O o) {
  const ref::Window w = o.window.In(kDims);
  const auto options =
      nn::LPPoolOptions<kDims>(o.power, w.kernel).stride(w.stride).ceil_mode(w.ceil_mode);
  // No absolute value is taken, so only an even power suits negative inputs.
  const Slot x = b.Images(kDims, o.power == 2 ? Bounds() : kPositive);
  return b.Finish([=] { return Impl(options).forward(*x); },
                  [=] { return ref::LpPool(*x, w, o.power); });
}

using Build = Instance (*)(Builder&, O);

struct Builds {
  Build max, adaptive_max, unpool, average, adaptive_average, lp, fractional = nullptr;
};

Entries InDims(int64_t dims, const Builds& builds) {
  const Rows<Pool> sliding = {{"default", {}},
                              {"stride", {{.stride = {3, 1, 4}}}},
                              {"ceil_mode", {{.stride = {2}, .ceil_mode = true}}},
                              {"large_kernel", {{.kernel = {9}}}, kBatch, "size"}};
  const Sliding padded{.stride = {2}, .padding = {1}};
  const Rows<Pool> padding = Join(
      sliding,
      {{"padding", {padded}},
       // The last window would start in the padding, and is dropped.
       {"padded_ceil_mode", {{.kernel = {2}, .stride = {3}, .padding = {1}, .ceil_mode = true}}},
       {"large_padding", {{.padding = {2}}}, kBatch, "half"}});
  Rows<Pool> average =
      Join(padding, {{"padding_not_counted", {padded, false}},
                     {"overhang", {{.stride = {2}, .padding = {1}, .ceil_mode = true}}}});
  if (dims > 1) average.push_back({"divisor", {.divisor = 5}});
  const Rows<Pool> adaptive = {{"default", {}},
                               {"global", {.counts = {1}}},
                               {"divisible", {.counts = {1, 5, 4}}},
                               {"enlarging", {.counts = {2, 6, 9}}},
                               {"wrong_dims", {}, kScalar, "imension"}};
  const Row<Pool> indices{"indices", {.indices = true}};
  const auto entry = [&](const char* module, const char* name, Build build, const Rows<Pool>& rows,
                         Dtypes dtypes = kReal) -> Entry {
    return {Named(module, dims), Named(name, dims), ImageSizes(dims),
            Cases(build, rows, {kNoBatch, kEmptyBatch, kChannelsLast}), dtypes};
  };
  // The CPU has no 16-bit kernel for averages in three dimensions.
  const Dtypes averaged = dims == 3 ? kAccepted : kReal;
  Entries entries = {
      entry("MaxPool", "max_pool", builds.max,
            Join(padding, {{"dilation", {{.stride = {2}, .dilation = {1, 3, 2}}}}, indices})),
      entry("AdaptiveMaxPool", "adaptive_max_pool", builds.adaptive_max, Join(adaptive, {indices})),
      entry("AvgPool", "avg_pool", builds.average, average, averaged),
      entry("AdaptiveAvgPool", "adaptive_avg_pool", builds.adaptive_average, adaptive),
      entry("LPPool", "lp_pool", builds.lp, Join(sliding, {{"power", {.power = 1.5}}}), averaged),
      {"", Named("max_unpool", dims), ImageSizes(dims),
       Cases<Pool>(builds.unpool,
                   {{"default", {{.kernel = {2}, .stride = {2}}}},
                    {"padding", {{.kernel = {3}, .stride = {3}, .padding = {1}}}}},
                   {kNoBatch})}};
  if (builds.fractional == nullptr) return entries;
  Entry& fractional =
      entries.emplace_back(entry("FractionalMaxPool", "fractional_max_pool", builds.fractional,
                                 {{"default", {}}, {"ratio", {.ratio = true}}, indices}));
  for (NamedSize& size : fractional.sizes) {
    if (size.name == "width") size.least = size.most = size.value;
  }
  return entries;
}

}  // namespace

Entries Pooling() {
  return Concatenated(
      {InDims(1, {Max<nn::MaxPool1dImpl, 1>, AdaptiveMax<nn::AdaptiveMaxPool1dImpl, 1>,
                  Unpool<nn::MaxUnpool1dImpl, 1>, Average<nn::AvgPool1dImpl, 1>,
                  AdaptiveAverage<nn::AdaptiveAvgPool1dImpl, 1>, Lp<nn::LPPool1dImpl, 1>}),
       InDims(2, {Max<nn::MaxPool2dImpl, 2>, AdaptiveMax<nn::AdaptiveMaxPool2dImpl, 2>,
                  Unpool<nn::MaxUnpool2dImpl, 2>, Average<nn::AvgPool2dImpl, 2>,
                  AdaptiveAverage<nn::AdaptiveAvgPool2dImpl, 2>, Lp<nn::LPPool2dImpl, 2>,
                  Fractional<nn::FractionalMaxPool2dImpl, 2>}),
       InDims(3, {Max<nn::MaxPool3dImpl, 3>, AdaptiveMax<nn::AdaptiveMaxPool3dImpl, 3>,
                  Unpool<nn::MaxUnpool3dImpl, 3>, Average<nn::AvgPool3dImpl, 3>,
                  AdaptiveAverage<nn::AdaptiveAvgPool3dImpl, 3>, Lp<nn::LPPool3dImpl, 3>,
                  Fractional<nn::FractionalMaxPool3dImpl, 3>})});
}

}  // namespace gradgate::catalog
