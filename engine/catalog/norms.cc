#include "kernels/reference/norms.h"

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/instancenorm.h>
#include <torch/nn/modules/normalization.h>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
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
};

using O = const Norm&;

// Not the ones and zeros that a module starts with, which would hide a forgotten term.
struct Learned {
  Slot weight = Builder::Absent(), bias = Builder::Absent();
  double eps = 0;

  Learned(Builder& b, Tensor& own_weight, Tensor& own_bias, O o) : eps(o.eps) {
    if (!o.affine) return;
    own_weight = b.Values(own_weight.sizes().vec(), kPositive);
    own_bias = b.Values(own_bias.sizes().vec());
    weight = b.Parameter("weight", own_weight);
    bias = b.Parameter("bias", own_bias);
  }

  ref::Norm operator*() const { return {*weight, *bias, eps}; }
};

// The running statistics after the call are outputs too.
template <typename Impl, int64_t kDims, bool kBatchNorm>
Instance Tracking(Builder& b, O o) {
  constexpr int64_t kBatchesSeen = 3;
  const int64_t channels = b.size("channels");
  const double momentum = o.momentum.value_or(1.0 / (kBatchesSeen + 1));
  auto options = decltype(Impl::options)(channels)
                     .eps(o.eps)
                     .affine(o.affine)
                     .track_running_stats(o.tracks)
                     .momentum(momentum);
  if constexpr (kBatchNorm) options.momentum(o.momentum);
  const auto module = std::make_shared<Impl>(options);
  const bool training = !o.tracks || b.training();
  module->train(training);
  const Slot x = b.Images(o.flat ? 0 : kDims);
  const Learned norm(b, module->weight, module->bias, o);
  if (o.tracks) {
    module->running_mean = b.Values({channels});
    module->running_var = b.Values({channels}, kPositive);
    module->num_batches_tracked.fill_(kBatchesSeen);
  }
  const Slot mean = b.Buffer("running_mean", module->running_mean);
  const Slot variance = b.Buffer("running_var", module->running_var);
  b.Buffer("num_batches_tracked", module->num_batches_tracked);
  const bool batched = b.form() != kNoBatch;
  return b.Finish(
      [=]() -> Outputs {
        const Tensor y = module->forward(*x);
        // Copies, since the next call changes the buffers.
        return o.tracks ? Outputs{y, mean->clone(), variance->clone()} : Outputs(y);
      },
      [=]() -> Outputs {
        const auto [y, running] = (kBatchNorm ? ref::BatchNorm : ref::InstanceNorm)(
            batched ? *x : x->unsqueeze(0), *norm, {{*mean, *variance}, training, momentum});
        return {batched ? y : y.squeeze(0), running.mean, running.variance};
      });
}

template <int64_t kDims, typename Batch, typename PerSample>
Entries TrackingNorms() {
  const Rows<Norm> shared = {{"eps", {.eps = 0.25}},
                             {"momentum", {.momentum = 0.75}},
                             {"wrong_dims", {}, kExtraDims, "expected"}};
  Rows<Norm> batch = Join<Norm>({{"default", {}},
                                 {"no_affine", {.affine = false}},
                                 {"no_running_stats", {.tracks = false}},
                                 {"cumulative", {.momentum = std::nullopt}}},
                                shared);
  if (kDims == 1) batch.push_back({"flat", {.flat = true}});
  const Rows<Norm> instance = Join<Norm>({{"default", {.affine = false, .tracks = false}},
                                          {"affine", {.tracks = false}},
                                          {"running_stats", {}}},
                                         shared);
  return {{Named("BatchNorm", kDims), kDims == 2 ? "batch_norm" : "", ImageSizes(kDims),
           Cases(Tracking<Batch, kDims, true>, batch, {kEmptyBatch, kChannelsLast})},
          {Named("InstanceNorm", kDims), kDims == 2 ? "instance_norm" : "", ImageSizes(kDims),
           Cases(Tracking<PerSample, kDims, false>, instance, {kNoBatch, kChannelsLast})}};
}

Ints Normalized(const Builder& b, O o) {
  Ints shape(o.dims, 2);
  shape.back() = b.size("features");
  return shape;
}

Instance LayerNorm(Builder& b, O o) {
  nn::LayerNorm module(
      nn::LayerNormOptions(Normalized(b, o)).eps(o.eps).elementwise_affine(o.affine));
  const Slot x = b.Input("input", b.Batched(Normalized(b, o)));
  const Learned norm(b, module->weight, module->bias, o);
  return b.Finish([=]() mutable { return module->forward(*x); },
                  [=] { return ref::LayerNorm(*x, o.dims, *norm); });
}

Instance RmsNorm(Builder& b, O o) {
  const Ints shape = Normalized(b, o);
  const Slot x = b.Input("input", b.Batched(shape));
  const Slot weight = o.affine ? b.Weight("weight", shape, kPositive) : Builder::Absent();
  return b.Finish(
      [=] {
        return at::rms_norm(*x, shape, o.affine ? std::optional(*weight) : std::nullopt, o.eps);
      },
      [=] { return ref::RmsNorm(*x, o.dims, {.weight = *weight, .eps = o.eps}); });
}

Instance GroupNorm(Builder& b, O o) {
  const int64_t channels = b.size("channels"), groups = o.groups > 0 ? o.groups : channels;
  nn::GroupNorm module(nn::GroupNormOptions(groups, channels).eps(o.eps).affine(o.affine));
  const Slot x = b.Images(o.dims);
  const Learned norm(b, module->weight, module->bias, o);
  return b.Finish([=]() mutable { return module->forward(*x); },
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
  const auto options = nn::LocalResponseNormOptions(o.size).alpha(o.alpha).beta(o.beta).k(o.k);
  const Slot x = b.Images(o.dims);
  return b.Finish([=] { return nn::LocalResponseNormImpl(options).forward(*x); },
                  [=] { return ref::LocalResponseNorm(*x, o.size, o.alpha, o.beta, o.k); });
}

Instance WeightNorm(Builder& b, int64_t dim) {
  const Ints shape = {b.size("batch"), 2, b.size("features")};
  Ints lengths(shape.size(), 1);
  lengths[dim] = shape[dim];
  const Slot v = b.Weight("v", shape), g = b.Weight("g", lengths, kPositive);
  return b.Finish([=] { return at::_weight_norm(*v, *g, dim); },
                  [=] { return ref::WeightNorm(*v, *g, dim); });
}

Entries Untracked() {
  const Rows<Norm> layer = {{"default", {}},
                            {"no_affine", {.affine = false}},
                            {"eps", {.eps = 0.25}},
                            {"two_dims", {.dims = 2}}};
  return {
      {"LayerNorm", "layer_norm", VectorSizes(),
       Cases(LayerNorm, Join(layer, {{"scalar", {}, kScalar, "Given normalized_shape"}}),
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
  return Concatenated({TrackingNorms<1, nn::BatchNorm1dImpl, nn::InstanceNorm1dImpl>(),
                       TrackingNorms<2, nn::BatchNorm2dImpl, nn::InstanceNorm2dImpl>(),
                       TrackingNorms<3, nn::BatchNorm3dImpl, nn::InstanceNorm3dImpl>(),
                       Untracked()});
}

}  // namespace gradgate::catalog
