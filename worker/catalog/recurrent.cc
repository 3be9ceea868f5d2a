#include <torch/nn/modules/rnn.h>

#include "worker/catalog/catalog.h"
#include "worker/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;

struct Stack {
  int64_t layers = 1;
  bool bidirectional = false;
  bool packed = false;
};

// The list that forward reads the parameters from is protected.
template <typename Impl>
struct Exposed : Impl {
  using Impl::flat_weights_;
  using Impl::flat_weights_names_;
  using Impl::Impl;
};

Outputs Joined(const at::Tensor& output, const at::Tensor& h) { return {output, h}; }
Outputs Joined(const at::Tensor& output, const std::tuple<at::Tensor, at::Tensor>& state) {
  return {output, std::get<0>(state), std::get<1>(state)};
}

template <typename Impl, typename Options>
Instance Build(Builder& b, const Stack& o) {
  const int64_t steps = b.size("sequence"), batch = b.size("batch");
  const auto module = std::make_shared<Exposed<Impl>>(Options(b.size("input"), b.size("hidden"))
                                                          .num_layers(o.layers)
                                                          .bidirectional(o.bidirectional));
  const Slot x = b.Input("input", {steps, batch, b.size("input")});
  for (size_t i = 0; i < module->flat_weights_.size(); ++i)
    b.Parameter(module->flat_weights_names_[i], module->flat_weights_[i]);
  const at::Tensor lengths = (steps - at::arange(batch)).clamp_min(1);
  return b.Finish([=] {
    if (!o.packed) {
      const auto [output, state] = module->forward(*x);
      return Joined(output, state);
    }
    const auto [output, state] =
        module->forward_with_packed_input(nn::utils::rnn::pack_padded_sequence(*x, lengths));
    return Joined(output.data(), state);
  });
}

}  // namespace

std::vector<Subject> Recurrent() {
  const std::vector<NamedSize> sizes = {{"sequence", 3, 100, 1, 7},
                                        {"batch", 2, 64, 1, 33},
                                        {"input", 3, 512, 1, 33},
                                        {"hidden", 4, 512, 1, 33}};
  const std::vector<Row<Stack>> rows = {{"default", {}},
                                        {"layers", {.layers = 2}},
                                        {"bidirectional", {.bidirectional = true}},
                                        {"packed", {.packed = true}}};
  return {Entry("nn.RNN", Build<nn::RNNImpl, nn::RNNOptions>, sizes, rows),
          Entry("nn.GRU", Build<nn::GRUImpl, nn::GRUOptions>, sizes, rows),
          Entry("nn.LSTM", Build<nn::LSTMImpl, nn::LSTMOptions>, sizes, rows)};
}

}  // namespace gradgate::catalog
