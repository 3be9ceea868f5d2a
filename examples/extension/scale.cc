// An operator with a hand-written backward. Check it with
//   gradgate check op:mylib::scale --library libmylib.so --input 8x64 --input 64
#include <ATen/TensorOperators.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Scale : torch::autograd::Function<Scale> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            double factor) {
    TORCH_CHECK(x.dim() == 2 && weight.dim() == 1, "expected a matrix and a vector");
    context->save_for_backward({x, weight});
    context->saved_data["factor"] = factor;
    return x * weight * factor;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor scaled = upstream[0] * context->saved_data["factor"].toDouble();
    return {scaled * saved[1], (scaled * saved[0]).sum(0), at::Tensor()};
  }
};

at::Tensor ApplyScale(const at::Tensor& x, const at::Tensor& weight, double factor) {
  return Scale::apply(x, weight, factor);
}

TORCH_LIBRARY(mylib, library) {
  library.def("scale(Tensor x, Tensor weight, float factor=2.0) -> Tensor", ApplyScale);
}

}  // namespace
