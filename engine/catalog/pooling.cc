#include "kernels/reference/pooling.h"

#include "engine/catalog/entry.h"
#include "engine/catalog/window.h"

namespace gradgate::catalog {
namespace {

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

Instance FinishMax(Builder& b, O o, const Module& module, const Slot& x,
                   const std::function<ref::Maxima()>& maxima) {
  return b.Finish(
      [=]() -> Outputs {
        return o.indices ? TensorsOf(module({*x})) : Tensors{module.Forward({*x})};
      },
      [=]() -> Outputs {
        const auto [values, positions] = maxima();
        return {values, o.indices ? positions : Tensor()};
      });
}

// Each of these builds the module `name`, which pools over `dims` dimensions.
using Build = Instance (*)(const std::string& name, int64_t dims, Builder&, O);

Instance Max(const std::string& name, int64_t dims, Builder& b, O o) {
  const ref::Window w = o.window.In(dims);
  const Module module(name, {w.kernel, w.stride, w.padding, w.dilation},
                      {{"return_indices", o.indices}, {"ceil_mode", w.ceil_mode}});
  const Slot x = b.Images(dims);
  return FinishMax(b, o, module, x, [=] { return ref::MaxPool(*x, w); });
}

Instance AdaptiveMax(const std::string& name, int64_t dims, Builder& b, O o) {
  const Ints counts = Last(dims, o.counts);
  const Module module(name, {counts}, {{"return_indices", o.indices}});
  const Slot x = b.Images(dims);
  return FinishMax(b, o, module, x, [=] { return ref::AdaptiveMaxPool(*x, counts); });
}

// PyTorch places the windows with arithmetic in the input's dtype. With windows 1.5 apart and
// shifts in quarters that is exact, so every dtype has the same windows.
Instance Fractional(const std::string& name, int64_t dims, Builder& b, O o) {
  // Gives the same counts as the formula below, for sizes of 8 and 5.
  constexpr double kRatio = 0.625;
  const Ints kernel(dims, 2);
  Ints counts;
  for (const int64_t size : b.Spatial(dims)) counts.push_back(2 * (size - 2) / 3 + 1);
  const Module module(
      name, {kernel},
      {o.ratio ? py::Keyword{"output_ratio", kRatio} : py::Keyword{"output_size", counts},
       {"return_indices", o.indices}});
  const Slot x = b.Images(dims);
  const bool batched = b.form() != kNoBatch;
  const Slot samples = b.Constant(
      "random_samples", b.Integers({batched ? x->size(0) : 1, b.size("channels"), dims}, 4) / 4);
  b.Attach(module, py::Import("gradgate._private", "FRACTIONAL_POOL_SAMPLES").AsString(), samples);
  return FinishMax(b, o, module, x, [=] {
    // In two dimensions PyTorch has the width's shift first.
    const Tensor shifts = dims == 2 ? samples->flip({2}) : *samples;
    return ref::FractionalMaxPool(*x, kernel, counts, batched ? shifts : shifts.squeeze(0));
  });
}

Instance Unpool(const std::string& name, int64_t dims, Builder& b, O o) {
  const ref::Window w = o.window.In(dims);
  const Module module(name, {w.kernel, w.stride, w.padding});
  const Ints sizes = b.Spatial(dims);
  Ints shape = sizes;
  shape.insert(shape.begin(), b.size("channels"));
  const Tensor positions = ref::MaxPool(b.Values(b.Batched(shape)), w).positions;
  const Slot x = b.Input("input", positions.sizes()), indices = b.Constant("indices", positions);
  return b.Finish([=] { return module.Forward({*x, *indices, sizes}); },
                  [=] { return ref::MaxUnpool({*x, *indices}, sizes); });
}

Instance Average(const std::string& name, int64_t dims, Builder& b, O o) {
  const ref::Window w = o.window.In(dims);
  Keywords options = {{"ceil_mode", w.ceil_mode}, {"count_include_pad", o.count_padding}};
  if (o.divisor) options.push_back({"divisor_override", o.divisor});
  const Module module(name, {w.kernel, w.stride, w.padding}, options);
  const Slot x = b.Images(dims);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::AveragePool(*x, w, o.count_padding, o.divisor); });
}

Instance AdaptiveAverage(const std::string& name, int64_t dims, Builder& b, O o) {
  const Ints counts = Last(dims, o.counts);
  const Module module(name, {counts});
  const Slot x = b.Images(dims);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::AdaptiveAveragePool(*x, counts); });
}

Instance Lp(const std::string& name, int64_t dims, Builder& b, O o) {
  const ref::Window w = o.window.In(dims);
  // In one dimension the module takes no tuple for its kernel.
  const Module module(
      name, {o.power, dims == 1 ? py::Object(w.kernel[0]) : w.kernel, w.stride, w.ceil_mode});
  // No absolute value is taken, so only an even power suits negative inputs.
  const Slot x = b.Images(dims, o.power == 2 ? Bounds() : kPositive);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::LpPool(*x, w, o.power); });
}

Entries InDims(int64_t dims) {
  const Rows<Pool> sliding = {{"default", {}},
                              {"stride", {{.stride = {3, 1, 4}}}},
                              {"ceil_mode", {{.stride = {2}, .ceil_mode = true}}},
                              {"large_kernel",
                               {{.kernel = {9}}},
                               kBatch,
                               "too small|nvalid computed output size|smaller than kernel size"}};
  const Sliding padded{.stride = {2}, .padding = {1}};
  const Rows<Pool> padding = Join(
      sliding,
      {{"padding", {padded}},
       // The last window would start in the padding, and is dropped.
       {"padded_ceil_mode", {{.kernel = {2}, .stride = {3}, .padding = {1}, .ceil_mode = true}}},
       {"large_padding", {{.padding = {2}}}, kBatch, "at most half"}});
  Rows<Pool> average =
      Join(padding, {{"padding_not_counted", {padded, false}},
                     {"overhang", {{.stride = {2}, .padding = {1}, .ceil_mode = true}}}});
  if (dims > 1) average.push_back({"divisor", {.divisor = 5}});
  const Rows<Pool> adaptive = {{"default", {}},
                               {"global", {.counts = {1}}},
                               {"divisible", {.counts = {1, 5, 4}}},
                               {"enlarging", {.counts = {2, 6, 9}}},
                               {"wrong_dims", {}, kScalar, "imension|Expected 2D or 3D"}};
  const Row<Pool> indices{"indices", {.indices = true}};
  const auto entry = [&](const char* module, const char* name, Build build, const Rows<Pool>& rows,
                         Dtypes dtypes = kReal) -> Entry {
    return {Named(module, dims), Named(name, dims), ImageSizes(dims),
            Cases(std::bind_front(build, Named(module, dims), dims), rows,
                  {kNoBatch, kEmptyBatch, kChannelsLast}),
            dtypes};
  };
  // The CPU has no 16-bit kernel for averages in three dimensions.
  const Dtypes averaged = dims == 3 ? kAccepted : kReal;
  Entries entries = {
      entry("MaxPool", "max_pool", Max,
            Join(padding, {{"dilation", {{.stride = {2}, .dilation = {1, 3, 2}}}}, indices})),
      entry("AdaptiveMaxPool", "adaptive_max_pool", AdaptiveMax, Join(adaptive, {indices})),
      entry("AvgPool", "avg_pool", Average, average, averaged),
      entry("AdaptiveAvgPool", "adaptive_avg_pool", AdaptiveAverage, adaptive),
      entry("LPPool", "lp_pool", Lp, Join(sliding, {{"power", {.power = 1.5}}}), averaged),
      {"", Named("max_unpool", dims), ImageSizes(dims),
       Cases<Pool>(std::bind_front(Unpool, Named("MaxUnpool", dims), dims),
                   {{"default", {{.kernel = {2}, .stride = {2}}}},
                    {"padding", {{.kernel = {3}, .stride = {3}, .padding = {1}}}}},
                   {kNoBatch})}};
  if (dims == 1) return entries;
  Entry& fractional =
      entries.emplace_back(entry("FractionalMaxPool", "fractional_max_pool", Fractional,
                                 {{"default", {}}, {"ratio", {.ratio = true}}, indices}));
  for (NamedSize& size : fractional.sizes) {
    if (size.name == "width") size.least = size.most = size.value;
  }
  return entries;
}

}  // namespace

Entries Pooling() { return Concatenated({InDims(1), InDims(2), InDims(3)}); }

}  // namespace gradgate::catalog
