#include "kernels/reference/norms.h"

namespace gradgate::reference {
namespace {

Tensor ChannelAffine(const Tensor& x, const Norm& norm) {
  return Affine(x, PerChannel(norm.weight, x), PerChannel(norm.bias, x));
}

Tracked TrackingNorm(const Tensor& x, const Ints& dims, const Norm& norm,
                     const Tracking& tracking) {
  Moments running = tracking.running;
  const bool tracks = running.mean.defined();
  const Moments used = tracks && !tracking.training
                           ? Moments{PerChannel(running.mean, x), PerChannel(running.variance, x)}
                           : MomentsOf(x, dims);
  if (tracks && tracking.training && x.numel() > 0) {
    const auto blend = [&](const Tensor& old, const Tensor& seen) {
      return old + tracking.momentum * (Mean(seen.detach(), {0}).flatten() - old);
    };
    const int64_t count = x.numel() / used.mean.numel();
    running = {blend(running.mean, used.mean),
               blend(running.variance, used.variance * count / (count - 1))};
  }
  return {ChannelAffine(Standardize(x, used, norm.eps), norm), running};
}

}  // namespace

Moments MomentsOf(const Tensor& x, const Ints& dims) {
  const Tensor mean = Mean(x, dims);
  return {mean, Mean((x - mean).square(), dims)};
}

Tensor Standardize(const Tensor& x, const Moments& moments, double eps) {
  // The moments of nothing are NaN, which a derivative would pick up.
  if (x.numel() == 0) return x;
  return (x - moments.mean) / (moments.variance + eps).sqrt();
}

Ints OtherDims(const Tensor& x, int64_t dim) {
  Ints dims = Range(0, x.dim());
  std::erase(dims, dim);
  return dims;
}

Tensor Grouped(const Tensor& x, int64_t groups) {
  return x.unflatten(1, {groups, x.size(1) / groups}).flatten(2);
}

Tensor LayerNorm(const Tensor& x, int64_t dims, const Norm& norm) {
  return Affine(Standardize(x, MomentsOf(x, Range(-dims, 0)), norm.eps), norm.weight, norm.bias);
}

Tensor RmsNorm(const Tensor& x, int64_t dims, const Norm& norm) {
  return Affine(x / (Mean(x * x, Range(-dims, 0)) + norm.eps).sqrt(), norm.weight, norm.bias);
}

Tensor GroupNorm(const Tensor& x, int64_t groups, const Norm& norm) {
  return ChannelAffine(LayerNorm(Grouped(x, groups), 1, {.eps = norm.eps}).reshape_as(x), norm);
}

Tracked BatchNorm(const Tensor& x, const Norm& norm, const Tracking& tracking) {
  return TrackingNorm(x, OtherDims(x, 1), norm, tracking);
}

Tracked InstanceNorm(const Tensor& x, const Norm& norm, const Tracking& tracking) {
  return TrackingNorm(x, Range(2, x.dim()), norm, tracking);
}

Tensor LocalResponseNorm(const Tensor& x, int64_t size, double alpha, double beta, double k) {
  const Tensor neighbours = Iota(size, x).unsqueeze(1) - size / 2 + Iota(x.size(1), x);
  const Tensor energy = Take((x * x).movedim(1, -1), neighbours).sum(-2).movedim(-1, 1);
  return x / (k + alpha * energy / size).pow(beta);
}

Tensor WeightNorm(const Tensor& direction, const Tensor& length, int64_t dim) {
  return length * direction / direction.square().sum(OtherDims(direction, dim), true).sqrt();
}

}  // namespace gradgate::reference
