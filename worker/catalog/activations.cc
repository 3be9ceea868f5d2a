#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/any.h>

#include <numbers>

#include "worker/catalog/catalog.h"
#include "worker/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
using at::Tensor;

struct Activation {
  nn::AnyModule (*make)();
  Tensor (*reference)(const Tensor&);
  bool scalar = false;
};

template <typename Module, auto... arguments>
nn::AnyModule Make() {
  return nn::AnyModule(Module(arguments...));
}

Instance Build(Builder& b, const Activation& o) {
  const Slot x = b.Input("input", o.scalar ? Shape{} : Shape{b.size("batch"), b.size("features")});
  return b.Finish([=, module = o.make()]() mutable { return module.forward(*x); },
                  [=] { return o.reference(*x); });
}

Subject Elementwise(std::string name, Activation o) {
  return Entry<Activation>(std::move(name), Build,
                           {{"batch", 3, 256, 1, 129}, {"features", 5, 4096, 1, 1025}},
                           {{"default", o}, {"scalar", {o.make, o.reference, true}}});
}

}  // namespace

std::vector<Subject> Activations() {
  return {
      Elementwise("nn.ReLU", {Make<nn::ReLU>, [](const Tensor& x) { return x * (x > 0); }}),
      Elementwise("nn.GELU",
                  {Make<nn::GELU>,
                   [](const Tensor& x) { return x * (-x / std::numbers::sqrt2).erfc() / 2; }}),
      Elementwise("nn.Sigmoid",
                  {Make<nn::Sigmoid>, [](const Tensor& x) { return ((x / 2).tanh() + 1) / 2; }}),
      Elementwise("nn.SiLU", {Make<nn::SiLU>, [](const Tensor& x) { return x * x.sigmoid(); }}),
      Elementwise("nn.Tanh",
                  {Make<nn::Tanh>, [](const Tensor& x) { return 2 * (2 * x).sigmoid() - 1; }}),
      Elementwise("nn.Softmax",
                  {Make<nn::Softmax, -1>,
                   [](const Tensor& x) { return (x - x.logsumexp(-1, true)).exp(); }}),
  };
}

}  // namespace gradgate::catalog
