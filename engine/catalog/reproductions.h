// A small reproduction of each of PyTorch's known faults. Each runs torch.nn on the CPU, with none
// of the checker, and says whether it gives the very result that is known to be wrong. Any other
// result, right or wrong, is false. They need the GIL and grad mode, and may throw py::Error.
#pragma once

#include <string>

#include "engine/tensor/types.h"

namespace gradgate::catalog {

// Wrong derivatives. `module` is a class of torch.nn.
bool ShrinkIsFlatAtZero(const std::string& module);
bool CtcGradientAddsProbabilities();
bool NormHasWrongNestedJvp(const std::string& module);
bool PreluGradientIgnoresWeightAtZero();
bool EmbeddingBagMiscountsUses();
bool MaskedAttentionLosesItsWeights();
bool ChunkedLossHasNoSecondDerivative();

// Wrong values. `labels` is the shape of the target.
bool EmptySumIsUnwritten(const std::string& module, const Ints& labels);
bool FusedLayerTakesMaskAsBoolean();

// Overflows.
bool MishSecondDerivativeOverflows();
bool SoftMarginOverflows();
bool ComplexSigmoidOverflows();
bool HalfCosineLossOverflows();
bool HalfGaussianLossOverflows();
bool HalfLpPoolOverflows();

// Errors, each after a part of its message.
inline constexpr char kEmptyEmbeddingError[] = "cannot reshape tensor of 0 elements";
bool EmptyEmbeddingRefusesDoubleBackward();
inline constexpr char kChunkedLossError[] = "functions with out=... arguments";
bool UnreducedChunkedLossRefusesCreateGraph();
inline constexpr char kMaxPoolLayoutError[] = "Unsupported memory format";
bool MaxPoolRefusesChannelsLastGradient();
inline constexpr char kNllLayoutError[] = "grad_input must be contiguous";
bool NllRefusesTransposedImages();
inline constexpr char kOvercroppingError[] = "negative dimension";
bool OvercroppingFailsToAllocate();

}  // namespace gradgate::catalog
