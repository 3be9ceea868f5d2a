// Registers each kind of Stack with PyTorch's dispatcher.
#include <torch/library.h>

#include "kernels/rnn/stack.h"

namespace gradgate::rnn {
namespace {

template <Cell kCell>
void Define(torch::Library& library, const std::string& name) {
  const std::string schema = name +
                             "(Tensor input, Tensor[] weights, Tensor[] state, "
                             "Tensor? batch_sizes=None, int layers=1, bool biases=True, "
                             "bool bidirectional=False, float dropout=0.) -> Tensor[]";
  library.def(schema.c_str(), [](const at::Tensor& input, at::TensorList weights,
                                 at::TensorList state, const std::optional<at::Tensor>& batch_sizes,
                                 int64_t layers, bool biases, bool bidirectional, double dropout) {
    return Stack({kCell, layers, biases, bidirectional, dropout}, input, weights, state,
                 batch_sizes);
  });
}

TORCH_LIBRARY(gradgate, library) {
  Define<Cell::kTanh>(library, "rnn_tanh");
  Define<Cell::kRelu>(library, "rnn_relu");
  Define<Cell::kGru>(library, "gru");
  Define<Cell::kLstm>(library, "lstm");
}

}  // namespace
}  // namespace gradgate::rnn
