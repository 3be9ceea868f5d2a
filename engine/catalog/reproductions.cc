#include "engine/catalog/reproductions.h"

#include <cmath>
#include <functional>
#include <vector>

#include "absl/strings/match.h"
#include "engine/catalog/module.h"
#include "engine/pytorch/torch_framework.h"

namespace gradgate::catalog {
namespace {

// The known results below have four decimals.
constexpr double kLastDecimal = 1e-4;

Tensor Values(const std::vector<double>& values, Dtype dtype = Dtype::kFloat64) {
  return CallTorch("tensor", {values}, {{"dtype", dtype}});
}

Tensor Labels(const std::vector<double>& values) { return Values(values, Dtype::kInt64); }

Tensor Zeros(const Ints& sizes, Dtype dtype = Dtype::kFloat64) {
  return Empty(sizes, dtype).zero_();
}

Tensor Leaf(const Tensor& x) { return x.Call("requires_grad_"); }

// Of the sum of `y`, unless there is an upstream gradient.
Tensor Gradient(const Tensor& y, const Tensor& x, const Tensor& upstream = {}) {
  const py::Object& grad = py::Import("torch.autograd", "grad");
  return Tensor(
      grad({upstream.defined() ? y : y.sum(), x, upstream}, {{"create_graph", true}}).Item(0));
}

bool Gives(const Tensor& result, const std::vector<double>& known) {
  return (result.flatten() - Values(known)).abs().amax(0).item() < kLastDecimal;
}

bool Raises(const char* phrase, const std::function<void()>& body) {
  try {
    body();
    return false;
  } catch (const py::Error& error) {
    return absl::StrContains(error.exception().AsString(), phrase);
  }
}

Tensor ChunkedLossSlope(const Tensor& x, const char* reduction) {
  const Module loss("LinearCrossEntropyLoss", {1, 2},
                    {{"options", Module("LinearCrossEntropyOptions")},
                     {"reduction", reduction},
                     {"dtype", Dtype::kFloat64}});
  loss.Attr("linear").Attr("weight").SetAttr("data", Values({0, 1}).view({2, 1}));
  const Tensor y = loss.Forward({x, Labels({0})});
  return Gradient(y, x, Leaf(y.new_ones(y.sizes())));
}

}  // namespace

bool ShrinkIsFlatAtZero(const std::string& module) {
  const Tensor x = Leaf(Values({-1, 0, 1}));
  return Gives(Gradient(Module(module, {0.0}).Forward({x}), x), {1, 0, 1});
}

// The true gradient is minus each symbol's share of the three paths: (-1/3, -2/3, 0) at each step.
bool CtcGradientAddsProbabilities() {
  constexpr double kThird = 1.0 / 3;
  const Tensor log_p = Leaf(Zeros({2, 1, 3}) + std::log(kThird));
  const Tensor loss =
      Module("CTCLoss", {0, "sum"}).Forward({log_p, Labels({1}), Labels({2}), Labels({1})});
  return Gives(Gradient(loss, log_p), {0, -kThird, kThird, 0, -kThird, kThird});
}

bool NormHasWrongNestedJvp(const std::string& module) {
  const Module norm =
      module == "LayerNorm"
          ? Module(module, {3}, {{"elementwise_affine", false}})
          : Module(module, {1}, {{"affine", false}, {"track_running_stats", false}});
  const auto along_first = [](const py::Object& function) {
    return py::Function([=](const py::Objects& x) {
      const Tensor tangent = Values({1, 0, 0}).view({1, 1, 3});
      return py::Import("torch.func", "jvp")({function, py::Tuple({x[0]}), py::Tuple({tangent})})
          .Item(1);
    });
  };
  const Tensor second(along_first(along_first(norm))({Values({1, 0, 3}).view({1, 1, 3})}));
  return Gives(second.narrow(2, 0, 1), {0.0954});
}

bool PreluGradientIgnoresWeightAtZero() {
  const Module prelu("PReLU", {}, {{"dtype", Dtype::kFloat64}});
  const Tensor x = Leaf(Values({0}));
  return Gives(Gradient(Gradient(prelu.Forward({x}), x), Tensor(prelu.Attr("weight"))), {0});
}

bool EmbeddingBagMiscountsUses() {
  const Module bag("EmbeddingBag", {2, 1}, {{"mode", "sum"}, {"scale_grad_by_freq", true}});
  const Tensor sum = bag.Forward({Labels({0, 0, 1}), Labels({0})});
  return Gives(Gradient(sum, Tensor(bag.Attr("weight"))), {1, 0.5});
}

// With one key, every weight is 1. The digits of the wrong result depend on the processor.
bool MaskedAttentionLosesItsWeights() {
  constexpr int64_t kQueries = 16;
  const Tensor query = (Arange(kQueries * 3).to(Dtype::kFloat32) * 7.1).view({1, 1, kQueries, 3});
  const Tensor value = Leaf(query.new_ones({1, 1, 1, 3}));
  const Tensor output =
      CallFunctional("scaled_dot_product_attention",
                     {query, value.detach() * 300, value, query.new_zeros({kQueries, 1}) + 0.3});
  const double error = std::abs(Gradient(output, value).mean().item() - kQueries);
  return error > 1e-3 && error < 0.5;
}

bool ChunkedLossHasNoSecondDerivative() {
  const Tensor x = Leaf(Zeros({1, 1}));
  const Tensor slope = ChunkedLossSlope(x, "mean");
  // The added term keeps x in the graph.
  return Gives(slope, {0.5}) && Gives(Gradient(slope + 0 * x, x), {0});
}

bool UnreducedChunkedLossRefusesCreateGraph() {
  return Raises(kChunkedLossError, [] { ChunkedLossSlope(Leaf(Zeros({1, 1})), "none"); });
}

bool EmptySumIsUnwritten(const std::string& module, const Ints& labels) {
  const auto nan_in_new_memory = PyTorch().FillNewMemory();
  const Module loss(module, {}, {{"reduction", "sum"}});
  return std::isnan(loss.Forward({Zeros({0, 3}), Zeros(labels, Dtype::kInt64)}).item());
}

// A constant that is added to all scores should change nothing. As a boolean it hides every key.
bool FusedLayerTakesMaskAsBoolean() {
  const Module layer("TransformerEncoderLayer", {2, 2, 2},
                     {{"batch_first", true}, {"dtype", Dtype::kFloat64}});
  layer.SetTraining(false);
  const GradMode off(false);
  const auto total = [&](double added) {
    return layer.Forward({Zeros({1, 2, 2}), Zeros({2, 2}) + added}).sum().item();
  };
  return std::isfinite(total(0)) && std::isnan(total(1));
}

bool MishSecondDerivativeOverflows() {
  const Tensor x = Leaf(Values({800}));
  return std::isnan(Gradient(Gradient(Module("Mish").Forward({x}), x), x).item());
}

bool SoftMarginOverflows() {
  return std::isinf(Module("SoftMarginLoss").Forward({Values({-800}), Values({1})}).item());
}

bool ComplexSigmoidOverflows() {
  // Long enough for the vectorised kernel.
  const Tensor real = Zeros({64}) - 800, x = CallTorch("complex", {real, real.new_ones({64})});
  return std::isnan(Module("Sigmoid").Forward({x}).abs().sum().item());
}

bool HalfCosineLossOverflows() {
  const Tensor x = Values({20, 0}, Dtype::kFloat16).unsqueeze(0);
  return Gives(Module("CosineEmbeddingLoss").Forward({x, x, Labels({1})}), {1});
}

bool HalfGaussianLossOverflows() {
  const auto half = [](double value) { return Values({value}, Dtype::kFloat16); };
  return std::isinf(Module("GaussianNLLLoss").Forward({half(300), half(0), half(2)}).item());
}

bool HalfLpPoolOverflows() {
  const Tensor x = Values({300, 0}, Dtype::kFloat16).unsqueeze(0);
  return std::isinf(Module("LPPool1d", {2, 2}).Forward({x}).item());
}

bool EmptyEmbeddingRefusesDoubleBackward() {
  const Module table("Embedding", {2, 3}, {{"dtype", Dtype::kFloat64}});
  const Tensor rows = table.Forward({Zeros({0}, Dtype::kInt64)}), upstream = Leaf(Zeros({0, 3}));
  const Tensor first = Gradient(rows, Tensor(table.Attr("weight")), upstream);
  return Raises(kEmptyEmbeddingError, [&] { Gradient(first, upstream); });
}

bool MaxPoolRefusesChannelsLastGradient() {
  const Tensor x = Leaf(Zeros({2, 4, 4, 4})), y = Module("MaxPool3d", {2}).Forward({x});
  return Raises(kMaxPoolLayoutError, [&] { Gradient(y, x, Zeros({2, 2, 2, 2}).movedim(-1, 1)); });
}

bool NllRefusesTransposedImages() {
  const Tensor x = Leaf(Zeros({2, 3, 4, 5}).transpose(2, 3));
  const Tensor loss = Module("NLLLoss").Forward({x, Zeros({2, 5, 4}, Dtype::kInt64)});
  return Raises(kNllLayoutError, [&] { Gradient(loss, x); });
}

bool OvercroppingFailsToAllocate() {
  const Module pad("ReplicationPad2d", {Ints{-2, -1, 0, 0}});
  return Raises(kOvercroppingError, [&] { pad.Forward({Zeros({1, 2, 2})}); });
}

}  // namespace gradgate::catalog
