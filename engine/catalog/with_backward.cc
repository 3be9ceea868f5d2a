#include "engine/catalog/with_backward.h"

#include <torch/csrc/autograd/custom_function.h>

namespace gradgate::catalog {
namespace {

using torch::autograd::AutogradContext;

struct Passes : torch::CustomClassHolder {
  Function forward;
  Function backward;
};

struct Replaced : torch::autograd::Function<Replaced> {
  static at::Tensor forward(AutogradContext* context, at::TensorList arguments,
                            const c10::intrusive_ptr<Passes>& passes) {
    context->save_for_backward(arguments.vec());
    context->saved_data["passes"] = c10::IValue::make_capsule(passes);
    return passes->forward(arguments.vec()).front().clone();
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    Tensors arguments = context->get_saved_variables();
    arguments.push_back(upstream.front());
    const auto passes = context->saved_data["passes"].toCapsule();
    Tensors gradients = static_cast<const Passes&>(*passes).backward(arguments);
    // One for each argument, and one for `passes`.
    gradients.resize(arguments.size());
    return gradients;
  }
};

}  // namespace

Function WithBackward(Function forward, Function backward) {
  const auto passes = c10::make_intrusive<Passes>();
  passes->forward = std::move(forward);
  passes->backward = std::move(backward);
  return [passes](const Tensors& arguments) {
    return Tensors{Replaced::apply(at::TensorList(arguments), passes)};
  };
}

}  // namespace gradgate::catalog
