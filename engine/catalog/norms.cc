#include "kernels/reference/norms.h"

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;

struct Norm {
  bool affine = true;
  double eps = 1e-5;
  bool tracks = true;
  // Absent: the average of all batches so far.
  std::optional<double> momentum = 0.1;
  // Normalised dimensions, or spatial ones where a module takes any number.
  int64_t dims = 1;
  // Zero: one for each channel.
  int64_t groups = 1;
  // The input has no spatial dimension.
  bool flat = false;
  bool bias = true;
};

using O = const Norm&;

// Not the ones and zeros that a module starts with, which would hide a forgotten term.
struct Learned {
  Slot weight, bias;
  double eps = 0;

  Learned(Builder& b, const Module& module, O o)
      : weight(b.Redrawn(module, "weight", kPositive)),
        bias(b.Redrawn(module, "bias")),
        eps(o.eps) {}

  ref::Norm operator*() const { return {*weight, *bias, eps}; }
};

// Only recent releases can leave out the bias of every norm, so that option is named only if used.
Keywords WithBiasOption(O o, Keywords options) {
  if (!o.bias) options.push_back({"bias", false});
  return options;
}

// The running statistics after the call are outputs too.
Instance Tracking(bool batch_norm, int64_t dims, Builder& b, O o) {
  constexpr int64_t kBatchesSeen = 3;
  const int64_t channels = b.size("channels");
  const double momentum = o.momentum.value_or(1.0 / (kBatchesSeen + 1));
  const Module module(Named(batch_norm ? "BatchNorm" : "InstanceNorm", dims), {channels},
                      WithBiasOption(o, {{"eps", o.eps},
                                         {"momentum", o.momentum},
                                         {"affine", o.affine},
                                         {"track_running_stats", o.tracks}}));
  const bool training = !o.tracks || b.training();
  module.SetTraining(training);
  const Slot x = b.Images(o.flat ? 0 : dims);
  const Learned norm(b, module, o);
  Slot mean = Builder::Absent(), variance = Builder::Absent();
  if (o.tracks) {
    mean = b.Buffer(module, "running_mean", b.Values({channels}));
    variance = b.Buffer(module, "running_var", b.Values({channels}, kPositive));
    b.Buffer(module, "num_batches_tracked", CallTorch("tensor", {kBatchesSeen}));
  }
  const bool batched = b.form() != kNoBatch;
  return b.Finish(
      [=]() -> Outputs {
        const Tensor y = module.Forward({*x});
        // Copies, since the next call changes the buffers.
        return o.tracks ? Outputs{y, mean->clone(), variance->clone()} : Outputs(y);
      },
      [=]() -> Outputs {
        const auto [y, running] = (batch_norm ? ref::BatchNorm : ref::InstanceNorm)(
            batched ? *x : x->unsqueeze(0), *norm, {{*mean, *variance}, training, momentum});
        return {batched ? y : y.squeeze(0), running.mean, running.variance};
      });
}

Entries TrackingNorms(int64_t dims) {
  const Rows<Norm> shared = {{"eps", {.eps = 0.25}},
                             {"momentum", {.momentum = 0.75}},
                             {"wrong_dims", {}, kExtraDims, "D input (got"}};
  Rows<Norm> batch = Join<Norm>({{"default", {}},
                                 {"no_affine", {.affine = false}},
                                 {"no_running_stats", {.tracks = false}},
                                 {"no_bias", {.bias = false}},
                                 {"cumulative", {.momentum = std::nullopt}}},
                                shared);
  if (dims == 1) batch.push_back({"flat", {.flat = true}});
  const Rows<Norm> instance = Join<Norm>({{"default", {.affine = false, .tracks = false}},
                                          {"affine", {.tracks = false}},
                                          {"running_stats", {}}},
                                         shared);
  return {{Named("BatchNorm", dims), dims == 2 ? "batch_norm" : "", ImageSizes(dims),
           Cases(std::bind_front(Tracking, true, dims), batch, {kEmptyBatch, kChannelsLast})},
          {Named("InstanceNorm", dims), dims == 2 ? "instance_norm" : "", ImageSizes(dims),
           Cases(std::bind_front(Tracking, false, dims), instance, {kNoBatch, kChannelsLast})}};
}

Ints Normalized(const Builder& b, O o) {
  Ints shape(o.dims, 2);
  shape.back() = b.size("features");
  return shape;
}

Instance LayerNorm(Builder& b, O o) {
  const Module module("LayerNorm", {Normalized(b, o), o.eps, o.affine}, WithBiasOption(o, {}));
  const Slot x = b.Input("input", b.Batched(Normalized(b, o)));
  const Learned norm(b, module, o);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::LayerNorm(*x, o.dims, *norm); });
}

Instance RmsNorm(Builder& b, O o) {
  const Module module("RMSNorm", {Normalized(b, o), o.eps, o.affine});
  const Slot x = b.Input("input", b.Batched(Normalized(b, o)));
  const Slot weight = b.Redrawn(module, "weight", kPositive);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::RmsNorm(*x, o.dims, {.weight = *weight, .eps = o.eps}); });
}

Instance GroupNorm(Builder& b, O o) {
  const int64_t channels = b.size("channels"), groups = o.groups > 0 ? o.groups : channels;
  const Module module("GroupNorm", {groups, channels, o.eps, o.affine}, WithBiasOption(o, {}));
  const Slot x = b.Images(o.dims);
  const Learned norm(b, module, o);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::GroupNorm(*x, groups, *norm); });
}

struct Response {
  int64_t size = 3;
  double alpha = 0.5;
  double beta = 0.75;
  double k = 1;
  int64_t dims = 2;
};

Instance LocalResponseNorm(Builder& b, const Response& o) {
  const Module module("LocalResponseNorm", {o.size, o.alpha, o.beta, o.k});
  const Slot x = b.Images(o.dims);
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::LocalResponseNorm(*x, o.size, o.alpha, o.beta, o.k); });
}

Instance WeightNorm(Builder& b, int64_t dim) {
  const Ints shape = {b.size("batch"), 2, b.size("features")};
  Ints lengths(shape.size(), 1);
  lengths[dim] = shape[dim];
  const Slot v = b.Weight("v", shape), g = b.Weight("g", lengths, kPositive);
  const py::Object native = PrivateOperator("weight_norm");
  return b.Finish([=] { return Tensor(native({*v, *g, dim})); },
                  [=] { return ref::WeightNorm(*v, *g, dim); });
}

Entries Untracked() {
  const Rows<Norm> layer = {{"default", {}},
                            {"no_affine", {.affine = false}},
                            {"eps", {.eps = 0.25}},
                            {"two_dims", {.dims = 2}}};
  return {
      {"LayerNorm", "layer_norm", VectorSizes(),
       Cases(LayerNorm,
             Join(layer, {{"no_bias", {.bias = false}},
                          {"scalar", {}, kScalar, "Given normalized_shape"}}),
             {kNoBatch, kEmptyBatch, kExtraDims})},
      {"RMSNorm", "rms_norm", VectorSizes(),
       Cases(RmsNorm, layer, {kNoBatch, kEmptyBatch, kExtraDims})},
      {"GroupNorm", "group_norm", ImageSizes(2),
       Cases<Norm>(GroupNorm,
                   {{"default", {.dims = 2}},
                    {"groups", {.dims = 2, .groups = 2}},
                    {"group_per_channel", {.groups = 0}},
                    {"no_affine", {.affine = false, .groups = 2}},
                    {"eps", {.eps = 0.25}},
                    {"flat", {.dims = 0}},
                    {"no_bias", {.bias = false}},
                    {"channels_last", {.dims = 2, .groups = 2}, kChannelsLast},
                    {"indivisible", {.groups = 3}, kBatch, "divisible by num_groups"}},
                   {kEmptyBatch})},
      {"LocalResponseNorm", "local_response_norm", ImageSizes(2),
       Cases<Response>(LocalResponseNorm, {{"default", {}},
                                           {"even_size", {.size = 2}},
                                           {"constants", {.alpha = 2, .beta = 0.5, .k = 3}},
                                           {"sequences", {.dims = 1}},
                                           {"flat", {.dims = 0}, kBatch, "Expected 3D or higher"}}),
       kAccepted},
      {"", "weight_norm", VectorSizes(),
       Cases<int64_t>(WeightNorm, {{"default", 0}, {"inner_dim", 1}, {"last_dim", 2}})},
  };
}

}  // namespace

Entries Norms() {
  return Concatenated({TrackingNorms(1), TrackingNorms(2), TrackingNorms(3), Untracked()});
}

}  // namespace gradgate::catalog
