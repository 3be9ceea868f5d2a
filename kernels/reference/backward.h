// Explicit backward formulas: the counterparts of aten::*_backward.
//
// Each takes the upstream gradient `g` and the arguments of the forward operator, or its result
// `y`. They compute in float32 for 16-bit tensors, and round once, to the dtype of `g`.
#pragma once

#include "kernels/reference/linear.h"
#include "kernels/reference/losses.h"
#include "kernels/reference/norms.h"
#include "kernels/reference/primitives.h"
#include "kernels/reference/windows.h"

namespace gradgate::reference {

Tensor ThresholdBackward(const Tensor& g, const Tensor& x, double threshold);
Tensor LeakyReluBackward(const Tensor& g, const Tensor& x, double slope);
Tensor EluBackward(const Tensor& g, const Tensor& x, double alpha);
Tensor GeluBackward(const Tensor& g, const Tensor& x, bool approximate);
Tensor SiluBackward(const Tensor& g, const Tensor& x);
Tensor MishBackward(const Tensor& g, const Tensor& x);
Tensor SoftplusBackward(const Tensor& g, const Tensor& x, double beta, double threshold);
Tensor LogSigmoidBackward(const Tensor& g, const Tensor& x);
Tensor LogitBackward(const Tensor& g, const Tensor& p);
Tensor HardtanhBackward(const Tensor& g, const Tensor& x, double low, double high);
Tensor HardsigmoidBackward(const Tensor& g, const Tensor& x);
Tensor HardswishBackward(const Tensor& g, const Tensor& x);
// Of hardshrink and of softshrink.
Tensor ShrinkBackward(const Tensor& g, const Tensor& x, double lambda);
Tensor GluBackward(const Tensor& g, const Tensor& x, int64_t dim);
Tensor SigmoidBackward(const Tensor& g, const Tensor& y);
Tensor TanhBackward(const Tensor& g, const Tensor& y);
Tensor SoftmaxBackward(const Tensor& g, const Tensor& y, int64_t dim);
Tensor LogSoftmaxBackward(const Tensor& g, const Tensor& y, int64_t dim);
Tensor DropoutBackward(const Tensor& g, const Tensor& kept, double scale);

// A prediction, its target, and how the terms of the loss were reduced.
struct Residual {
  Tensor x;
  Tensor target;
  Reduction reduction = Reduction::kMean;
};

Tensor SquaredErrorBackward(const Tensor& g, const Residual& residual);
Tensor HuberBackward(const Tensor& g, const Residual& residual, double delta);
Tensor SmoothL1Backward(const Tensor& g, const Residual& residual, double beta);
Tensor BinaryCrossEntropyBackward(const Tensor& g, const Residual& residual, const Tensor& weight);
Tensor SoftMarginBackward(const Tensor& g, const Residual& residual);
Tensor NllBackward(const Tensor& g, const Tensor& log_p, const Tensor& labels,
                   Classification options);

// The gradient of an absent argument is undefined.
struct Gradients {
  Tensor input, weight, bias;
};

// `slopes` broadcast against x.
Gradients PreluBackward(const Tensor& g, const Tensor& x, const Tensor& slopes);
Gradients LayerNormBackward(const Tensor& g, const Tensor& x, int64_t dims, const Norm& norm);
Gradients GroupNormBackward(const Tensor& g, const Tensor& x, int64_t groups, const Norm& norm);
Gradients BatchNormBackward(const Tensor& g, const Tensor& x, const Norm& norm,
                            const Tracking& tracking);
Gradients WeightNormBackward(const Tensor& g, const Tensor& direction, const Tensor& length,
                             int64_t dim);

Tensor EmbeddingBackward(const Tensor& g, const Tensor& indices, int64_t rows,
                         const Lookup& lookup);
Tensor PadBackward(const Tensor& g, const Ints& amounts, Border border);

// `size` is the length that dimension `dim` of the input had. `dim` is not negative.
Tensor SliceBackward(const Tensor& g, int64_t size, int64_t dim, int64_t start, int64_t step);
Tensor SelectBackward(const Tensor& g, int64_t size, int64_t dim, int64_t index);
Tensor UnfoldBackward(const Tensor& g, int64_t size, int64_t dim, int64_t step);
// Of a diagonal of the last two dimensions.
Tensor DiagonalBackward(const Tensor& g, int64_t rows, int64_t columns, int64_t offset);

}  // namespace gradgate::reference
