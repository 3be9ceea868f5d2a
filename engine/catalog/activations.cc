#include "kernels/reference/activations.h"

#include <torch/nn/modules/activation.h>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;

struct Activation {
  double alpha = 1;
  double lambda = 0.5;
  double slope = 0.01;
  double beta = 1;
  double threshold = 20;
  double value = 0;
  double low = -1;
  double high = 1;
  int64_t dim = -1;
  bool approximate = false;
  bool inplace = false;
  // Dimensions after `features`.
  Ints trailing;
  Bounds bounds;
};

using X = const Tensor&;
using O = const Activation&;
using Unary = Tensor (*)(X, O);

template <typename Impl>
Tensor Plain(X x, O /*o*/) {
  return Impl().forward(x);
}

template <Tensor (*function)(X)>
Tensor Just(X x, O /*o*/) {
  return function(x);
}

Slot Features(Builder& b, O o, int64_t per_feature = 1) {
  Ints sample = o.trailing;
  sample.insert(sample.begin(), per_feature * b.size("features"));
  return b.Input("input", b.Batched(sample), o.bounds);
}

auto Applying(Unary native, Unary decomposition, int64_t per_feature = 1) {
  return [=](Builder& b, O o) {
    const Slot x = Features(b, o, per_feature);
    return b.Finish([=] { return native(*x, o); }, [=] { return decomposition(*x, o); });
  };
}

Entry Elementwise(std::string module, std::string name, Unary native, Unary decomposition,
                  const Rows<Activation>& rows = {{"default", {}}}, Dtypes dtypes = kReal) {
  return {std::move(module), std::move(name), VectorSizes(),
          Cases(Applying(native, decomposition), rows, {kNoBatch, kScalar, kEmptyBatch}), dtypes};
}

Instance Prelu(Builder& b, O o) {
  const int64_t slopes = o.trailing.empty() ? 1 : b.size("features");
  nn::PReLU module(nn::PReLUOptions().num_parameters(slopes));
  module->weight = b.Values({slopes}, {-1, 1});
  const Slot x = Features(b, o), weight = b.Parameter("weight", module->weight);
  return b.Finish([=]() mutable { return module->forward(*x); },
                  [=] { return ref::Prelu(*x, *weight); });
}

Entries Rectifiers() {
  const Rows<Activation> inplace = {{"default", {}}, {"inplace", {.inplace = true}}};
  const Rows<Activation> alphas = Join(inplace, {{"alpha", {.alpha = 2}}});
  const Rows<Activation> lambdas = {
      {"default", {}}, {"lambda", {.lambda = 0.25}}, {"zero_lambda", {.lambda = 0}}};
  return {
      Elementwise(
          "ReLU", "relu", [](X x, O o) { return nn::ReLUImpl(o.inplace).forward(x); },
          Just<ref::Positive>, inplace),
      Elementwise(
          "ReLU6", "relu6", [](X x, O o) { return nn::ReLU6Impl(o.inplace).forward(x); },
          [](X x, O) { return ref::Clamp(x, 0, 6); }, inplace),
      Elementwise(
          "LeakyReLU", "leaky_relu",
          [](X x, O o) {
            return nn::LeakyReLUImpl(
                       nn::LeakyReLUOptions().negative_slope(o.slope).inplace(o.inplace))
                .forward(x);
          },
          [](X x, O o) { return ref::LeakyRelu(x, o.slope); },
          Join(inplace, {{"slope", {.slope = 0.5}}, {"negative_slope", {.slope = -2}}})),
      {"PReLU", "prelu", VectorSizes(),
       Cases<Activation>(Prelu,
                         {{"default", {}},
                          {"channels", {.trailing = {3}}},
                          {"channels_last", {.trailing = {2, 3}}, kChannelsLast}},
                         {kNoBatch, kScalar, kEmptyBatch})},
      Elementwise(
          "ELU", "elu",
          [](X x, O o) {
            return nn::ELUImpl(nn::ELUOptions().alpha(o.alpha).inplace(o.inplace)).forward(x);
          },
          [](X x, O o) { return ref::Elu(x, o.alpha); }, alphas),
      Elementwise(
          "CELU", "celu",
          [](X x, O o) {
            return nn::CELUImpl(nn::CELUOptions().alpha(o.alpha).inplace(o.inplace)).forward(x);
          },
          [](X x, O o) { return ref::Celu(x, o.alpha); },
          Join(alphas, {{"zero_alpha", {.alpha = 0}, kBatch, "alpha cannot be 0"}})),
      Elementwise(
          "SELU", "selu", [](X x, O o) { return nn::SELUImpl(o.inplace).forward(x); },
          Just<ref::Selu>, inplace),
      Elementwise(
          "Threshold", "threshold",
          [](X x, O o) {
            return nn::ThresholdImpl(nn::ThresholdOptions(o.threshold, o.value).inplace(o.inplace))
                .forward(x);
          },
          [](X x, O o) { return ref::Threshold(x, o.threshold, o.value); },
          {{"default", {.threshold = 0.25, .value = -2}},
           {"value_above", {.threshold = -0.5, .value = 3}},
           {"inplace", {.threshold = 0.25, .inplace = true}}}),
      Elementwise(
          "Hardtanh", "hardtanh",
          [](X x, O o) {
            return nn::HardtanhImpl(
                       nn::HardtanhOptions().min_val(o.low).max_val(o.high).inplace(o.inplace))
                .forward(x);
          },
          [](X x, O o) { return ref::Clamp(x, o.low, o.high); },
          Join(inplace,
               {{"range", {.low = -0.5, .high = 2}},
                {"empty_range", {.low = 2}, kBatch, "max_val must be greater than min_val"}})),
      Elementwise(
          "Hardswish", "hardswish",
          [](X x, O o) {
            Tensor y = x;
            return o.inplace ? at::hardswish_(y) : at::hardswish(x);
          },
          Just<ref::Hardswish>, inplace),
      Elementwise("", "hardsigmoid", Just<at::hardsigmoid>, Just<ref::Hardsigmoid>),
      Elementwise(
          "Hardshrink", "hardshrink",
          [](X x, O o) { return nn::HardshrinkImpl(o.lambda).forward(x); },
          [](X x, O o) { return ref::Hardshrink(x, o.lambda); }, lambdas),
      Elementwise(
          "Softshrink", "softshrink",
          [](X x, O o) { return nn::SoftshrinkImpl(o.lambda).forward(x); },
          [](X x, O o) { return ref::Softshrink(x, o.lambda); },
          Join(lambdas, {{"negative_lambda", {.lambda = -1}, kBatch, "lambda must be"}})),
  };
}

Entries Smooth() {
  const Rows<Activation> plain = {{"default", {}}};
  return {
      Elementwise("Sigmoid", "sigmoid", Plain<nn::SigmoidImpl>, Just<ref::Sigmoid>, plain,
                  kRealAndComplex),
      Elementwise("Tanh", "tanh", Plain<nn::TanhImpl>, Just<ref::Tanh>, plain, kRealAndComplex),
      Elementwise("Tanhshrink", "tanhshrink", Plain<nn::TanhshrinkImpl>, Just<ref::Tanhshrink>,
                  plain, kRealAndComplex),
      Elementwise("Softsign", "softsign", Plain<nn::SoftsignImpl>, Just<ref::Softsign>, plain,
                  kRealAndComplex),
      Elementwise("LogSigmoid", "log_sigmoid", Plain<nn::LogSigmoidImpl>, Just<ref::LogSigmoid>),
      Elementwise("SiLU", "silu", Plain<nn::SiLUImpl>, Just<ref::Silu>),
      Elementwise("Mish", "mish", Plain<nn::MishImpl>, Just<ref::Mish>),
      Elementwise("", "logit", [](X x, O) { return x.logit(); }, Just<ref::Logit>,
                  {{"default", {.bounds = kProbabilities}}}),
      Elementwise(
          "GELU", "gelu",
          [](X x, O o) {
            return nn::GELUImpl(nn::GELUOptions().approximate(o.approximate ? "tanh" : "none"))
                .forward(x);
          },
          [](X x, O o) { return ref::Gelu(x, o.approximate); },
          Join(plain, {{"tanh", {.approximate = true}}})),
      Elementwise(
          "Softplus", "softplus",
          [](X x, O o) {
            return nn::SoftplusImpl(nn::SoftplusOptions().beta(o.beta).threshold(o.threshold))
                .forward(x);
          },
          [](X x, O o) { return ref::Softplus(x, o.beta, o.threshold); },
          Join(plain, {{"beta", {.beta = 2}}, {"threshold", {.beta = 2, .threshold = 1}}})),
  };
}

Entries AlongADimension() {
  const Rows<Activation> dims = {{"default", {}}, {"inner_dim", {.dim = 1, .trailing = {3}}}};
  const Rows<Activation> softmax =
      Join(dims, {{"first_dim", {.dim = 0}},
                  {"channels_last", {.dim = 1, .trailing = {2, 3}}, kChannelsLast},
                  {"bad_dim", {.dim = 2}, kBatch, "Dimension out of range"}});
  return {
      Elementwise(
          "Softmax", "softmax", [](X x, O o) { return nn::SoftmaxImpl(o.dim).forward(x); },
          [](X x, O o) { return ref::Softmax(x, o.dim); }, softmax),
      Elementwise(
          "Softmin", "softmin", [](X x, O o) { return nn::SoftminImpl(o.dim).forward(x); },
          [](X x, O o) { return ref::Softmax(-x, o.dim); }, softmax),
      Elementwise(
          "LogSoftmax", "log_softmax",
          [](X x, O o) { return nn::LogSoftmaxImpl(o.dim).forward(x); },
          [](X x, O o) { return ref::LogSoftmax(x, o.dim); }, softmax),
      {"Softmax2d", "", VectorSizes(),
       Cases<Activation>(
           Applying(Plain<nn::Softmax2dImpl>, [](X x, O) { return ref::Softmax(x, -3); }),
           {{"default", {.trailing = {2, 3}}},
            {"matrix", {}, kBatch, "requires a 3D or 4D tensor"}},
           {kNoBatch, kEmptyBatch, kChannelsLast})},
      {"GLU", "glu", VectorSizes(),
       Cases(Applying([](X x, O o) { return nn::GLUImpl(o.dim).forward(x); },
                      [](X x, O o) { return ref::Glu(x, o.dim); }, 2),
             Join(dims, {{"odd", {.trailing = {3}}, kBatch, "Halving dimension must be even"},
                         {"scalar", {}, kScalar, "does not support scalars"}}),
             {kNoBatch, kEmptyBatch})},
  };
}

}  // namespace

Entries Activations() { return Concatenated({Rectifiers(), Smooth(), AlongADimension()}); }

}  // namespace gradgate::catalog
