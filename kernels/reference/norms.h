// Normalisation. Inputs with channels are [batch, channel, ...].
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

// Over some dimensions, which are kept. The variance is the biased one.
struct Moments {
  Tensor mean;
  Tensor variance;
};

Moments MomentsOf(const Tensor& x, const Ints& dims);
Tensor Standardize(const Tensor& x, const Moments& moments, double eps);
// Every dimension of `x` but one.
Ints OtherDims(const Tensor& x, int64_t dim);
// [batch, group, the rest].
Tensor Grouped(const Tensor& x, int64_t groups);

struct Norm {
  Tensor weight;
  Tensor bias;
  double eps = 1e-5;
};

// Over the last `dims` dimensions.
Tensor LayerNorm(const Tensor& x, int64_t dims, const Norm& norm);
Tensor RmsNorm(const Tensor& x, int64_t dims, const Norm& norm);
Tensor GroupNorm(const Tensor& x, int64_t groups, const Norm& norm);

struct Tracking {
  // For each channel. If absent, the input's own moments are used in either mode.
  Moments running;
  bool training = true;
  double momentum = 0.1;
};

struct Tracked {
  Tensor output;
  Moments running;
};

Tracked BatchNorm(const Tensor& x, const Norm& norm, const Tracking& tracking);
Tracked InstanceNorm(const Tensor& x, const Norm& norm, const Tracking& tracking);

Tensor LocalResponseNorm(const Tensor& x, int64_t size, double alpha, double beta, double k);
// Gives each slice of `direction` along `dim` the norm that is in `length`.
Tensor WeightNorm(const Tensor& direction, const Tensor& length, int64_t dim);

}  // namespace gradgate::reference
