#include "kernels/reference/activations.h"

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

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
using Options = Keywords (*)(O);

Keywords NoOptions(O /*o*/) { return {}; }
Keywords InPlace(O o) { return {{"inplace", o.inplace}}; }
Keywords Alpha(O o) { return {{"alpha", o.alpha}, {"inplace", o.inplace}}; }
Keywords Lambda(O o) { return {{"lambd", o.lambda}}; }
Keywords Dim(O o) { return {{"dim", o.dim}}; }

template <Tensor (*function)(X)>
Tensor Just(X x, O /*o*/) {
  return function(x);
}

Slot Features(Builder& b, O o, int64_t per_feature = 1) {
  Ints sample = o.trailing;
  sample.insert(sample.begin(), per_feature * b.size("features"));
  return b.Input("input", b.Batched(sample), o.bounds);
}

auto Applying(const char* name, Options options, Unary decomposition, int64_t per_feature = 1) {
  return [=](Builder& b, O o) {
    const Module module(name, {}, options(o));
    const Slot x = Features(b, o, per_feature);
    return b.Finish([=] { return module.Forward({*x}); }, [=] { return decomposition(*x, o); });
  };
}

Entry Elementwise(const char* module, const char* name, Options options, Unary decomposition,
                  const Rows<Activation>& rows = {{"default", {}}}, Dtypes dtypes = kReal) {
  return {module, name, VectorSizes(),
          Cases(Applying(module, options, decomposition), rows, {kNoBatch, kScalar, kEmptyBatch}),
          dtypes};
}

Entry DecompositionOnly(Entry entry) {
  entry.module.clear();
  return entry;
}

Instance Prelu(Builder& b, O o) {
  const Module module("PReLU", {o.trailing.empty() ? 1 : b.size("features")});
  const Slot weight = b.Redrawn(module, "weight", {-1, 1}), x = Features(b, o);
  return b.Finish([=] { return module.Forward({*x}); }, [=] { return ref::Prelu(*x, *weight); });
}

Instance Rrelu(Builder& b, O o) {
  const Module module("RReLU", {o.low, o.high});
  const bool training = b.training();
  module.SetTraining(training);
  const Slot x = Features(b, o);
  // The operator draws in the order of memory.
  return b.Finish([=] { return module.Forward({x->contiguous()}); },
                  [=] { return ref::Rrelu(*x, o.low, o.high, training); });
}

Instance Logit(Builder& b, O o) {
  const Slot x = Features(b, o);
  return b.Finish([=] { return x->Call("logit"); }, [=] { return ref::Logit(*x); });
}

Entries Rectifiers() {
  const Rows<Activation> inplace = {{"default", {}}, {"inplace", {.inplace = true}}};
  const Rows<Activation> alphas = Join(inplace, {{"alpha", {.alpha = 2}}});
  const Rows<Activation> lambdas = {
      {"default", {}}, {"lambda", {.lambda = 0.25}}, {"zero_lambda", {.lambda = 0}}};
  return {
      Elementwise("ReLU", "relu", InPlace, Just<ref::Positive>, inplace),
      Elementwise(
          "ReLU6", "relu6", InPlace, [](X x, O) { return ref::Clamp(x, 0, 6); }, inplace),
      Elementwise(
          "LeakyReLU", "leaky_relu",
          [](O o) -> Keywords { return {{"negative_slope", o.slope}, {"inplace", o.inplace}}; },
          [](X x, O o) { return ref::LeakyRelu(x, o.slope); },
          Join(inplace, {{"slope", {.slope = 0.5}}, {"negative_slope", {.slope = -2}}})),
      {"PReLU", "prelu", VectorSizes(),
       Cases<Activation>(Prelu,
                         {{"default", {}},
                          {"channels", {.trailing = {3}}},
                          {"channels_last", {.trailing = {2, 3}}, kChannelsLast}},
                         {kNoBatch, kScalar, kEmptyBatch})},
      {"", "rrelu", VectorSizes(),
       Cases<Activation>(
           Rrelu,
           {{"default", {.low = 1.0 / 8, .high = 1.0 / 3}}, {"range", {.low = 0.5, .high = 2}}},
           {kNoBatch, kScalar, kEmptyBatch})},
      Elementwise(
          "ELU", "elu", Alpha, [](X x, O o) { return ref::Elu(x, o.alpha); }, alphas),
      Elementwise(
          "CELU", "celu", Alpha, [](X x, O o) { return ref::Celu(x, o.alpha); },
          Join(alphas, {{"zero_alpha", {.alpha = 0}, kBatch, "alpha cannot be 0"}})),
      Elementwise("SELU", "selu", InPlace, Just<ref::Selu>, inplace),
      Elementwise(
          "Threshold", "threshold",
          [](O o) -> Keywords {
            return {{"threshold", o.threshold}, {"value", o.value}, {"inplace", o.inplace}};
          },
          [](X x, O o) { return ref::Threshold(x, o.threshold, o.value); },
          {{"default", {.threshold = 0.25, .value = -2}},
           {"value_above", {.threshold = -0.5, .value = 3}},
           {"inplace", {.threshold = 0.25, .inplace = true}}}),
      Elementwise(
          "Hardtanh", "hardtanh",
          [](O o) -> Keywords {
            return {{"min_val", o.low}, {"max_val", o.high}, {"inplace", o.inplace}};
          },
          [](X x, O o) { return ref::Clamp(x, o.low, o.high); },
          Join(inplace, {{"range", {.low = -0.5, .high = 2}},
                         {"empty_range",
                          {.low = 2},
                          kBatch,
                          "must be greater than min_val|AssertionError"}})),
      Elementwise("Hardswish", "hardswish", InPlace, Just<ref::Hardswish>, inplace),
      DecompositionOnly(
          Elementwise("Hardsigmoid", "hardsigmoid", NoOptions, Just<ref::Hardsigmoid>)),
      Elementwise(
          "Hardshrink", "hardshrink", Lambda, [](X x, O o) { return ref::Hardshrink(x, o.lambda); },
          lambdas),
      Elementwise(
          "Softshrink", "softshrink", Lambda, [](X x, O o) { return ref::Softshrink(x, o.lambda); },
          Join(lambdas, {{"negative_lambda", {.lambda = -1}, kBatch, "lambda must be"}})),
  };
}

Entries Smooth() {
  const Rows<Activation> plain = {{"default", {}}};
  return {
      Elementwise("Sigmoid", "sigmoid", NoOptions, Just<ref::Sigmoid>, plain, kRealAndComplex),
      Elementwise("Tanh", "tanh", NoOptions, Just<ref::Tanh>, plain, kRealAndComplex),
      Elementwise("Tanhshrink", "tanhshrink", NoOptions, Just<ref::Tanhshrink>, plain,
                  kRealAndComplex),
      Elementwise("Softsign", "softsign", NoOptions, Just<ref::Softsign>, plain, kRealAndComplex),
      Elementwise("LogSigmoid", "log_sigmoid", NoOptions, Just<ref::LogSigmoid>),
      Elementwise("SiLU", "silu", NoOptions, Just<ref::Silu>),
      Elementwise("Mish", "mish", NoOptions, Just<ref::Mish>),
      {"", "logit", VectorSizes(),
       Cases<Activation>(Logit, {{"default", {.bounds = kProbabilities}}},
                         {kNoBatch, kScalar, kEmptyBatch})},
      Elementwise(
          "GELU", "gelu",
          [](O o) -> Keywords { return {{"approximate", o.approximate ? "tanh" : "none"}}; },
          [](X x, O o) { return ref::Gelu(x, o.approximate); },
          Join(plain, {{"tanh", {.approximate = true}}})),
      Elementwise(
          "Softplus", "softplus",
          [](O o) -> Keywords { return {{"beta", o.beta}, {"threshold", o.threshold}}; },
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
          "Softmax", "softmax", Dim, [](X x, O o) { return ref::Softmax(x, o.dim); }, softmax),
      Elementwise(
          "Softmin", "softmin", Dim, [](X x, O o) { return ref::Softmax(-x, o.dim); }, softmax),
      Elementwise(
          "LogSoftmax", "log_softmax", Dim, [](X x, O o) { return ref::LogSoftmax(x, o.dim); },
          softmax),
      {"Softmax2d", "", VectorSizes(),
       Cases<Activation>(
           Applying("Softmax2d", NoOptions, [](X x, O) { return ref::Softmax(x, -3); }),
           {{"default", {.trailing = {2, 3}}}, {"matrix", {}, kBatch, "3D or 4D"}},
           {kNoBatch, kEmptyBatch, kChannelsLast})},
      {"GLU", "glu", VectorSizes(),
       Cases(Applying(
                 "GLU", Dim, [](X x, O o) { return ref::Glu(x, o.dim); }, 2),
             Join(dims, {{"odd", {.trailing = {3}}, kBatch, "Halving dimension must be even"},
                         {"scalar", {}, kScalar, "does not support scalars"}}),
             {kNoBatch, kEmptyBatch})},
  };
}

}  // namespace

Entries Activations() { return Concatenated({Rectifiers(), Smooth(), AlongADimension()}); }

}  // namespace gradgate::catalog
