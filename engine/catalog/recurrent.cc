#include "kernels/reference/recurrent.h"

#include <torch/nn/modules/rnn.h>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;
namespace rnn = torch::nn::utils::rnn;
using ref::Cell;

struct Net {
  int64_t layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  int64_t projection = 0;
  bool relu = false;
  // The initial state is given.
  bool state = false;
  enum { kDense, kSorted, kUnsorted } packing = kDense;
  // What to get wrong.
  enum { kNothing, kInputFeatures, kStateFeatures, kStateBatch, kOrder } wrong = kNothing;
};

using O = const Net&;

Cell CellOf(Cell cell, O o) { return o.relu ? Cell::kRelu : cell; }

struct StateSlots {
  Slot h = Builder::Absent(), c = Builder::Absent();

  StateSlots(Builder& b, O o, Cell cell, Ints shape) {
    if (!o.state) return;
    if (o.wrong == Net::kStateBatch) ++shape.back();
    shape.push_back(b.size("hidden") + (o.wrong == Net::kStateFeatures ? 1 : 0));
    if (cell == Cell::kLstm) c = b.Input("c0", shape);
    if (o.projection > 0) shape.back() = o.projection;
    h = b.Input("h0", shape);
  }

  ref::State operator*() const { return {*h, *c}; }
};

// The state, as a module takes it and as it returns it.
template <Cell kCell>
auto Passed(const ref::State& state) {
  if constexpr (kCell == Cell::kLstm) {
    return state.h.defined() ? std::optional(std::tuple(state.h, state.c)) : std::nullopt;
  } else {
    return state.h;
  }
}
ref::State Returned(const Tensor& h) { return {h}; }
ref::State Returned(const std::tuple<Tensor, Tensor>& state) {
  return {get<0>(state), get<1>(state)};
}

template <typename Impl, Cell kCell>
auto OptionsFor(const Builder& b, O o) {
  auto options = decltype(Impl::options)(b.size("input"), b.size("hidden")).bias(o.bias);
  if constexpr (kCell == Cell::kTanh) {
    if (o.relu) options.nonlinearity(torch::kReLU);
  }
  return options;
}

Ints InputShape(const Builder& b, O o) {
  return b.Batched({b.size("input") + (o.wrong == Net::kInputFeatures ? 1 : 0)});
}

template <typename Impl, Cell kCell>
Instance OneStep(Builder& b, O o) {
  const auto module = std::make_shared<Impl>(OptionsFor<Impl, kCell>(b, o));
  const Slot x = b.Input("input", InputShape(b, o));
  const StateSlots state(b, o, kCell, b.Batched({}));
  b.Parameter("weight_ih", module->weight_ih);
  b.Parameter("weight_hh", module->weight_hh);
  b.Parameter("bias_ih", module->bias_ih);
  b.Parameter("bias_hh", module->bias_hh);
  const auto native = [=]() -> Outputs {
    if (o.state || x->dim() != 1) return module->forward(*x, Passed<kCell>(*state));
    // libtorch's cells cannot make up the state of a lone sample. Python's pass them zeros.
    const Tensor zeros = x->new_zeros({module->options.hidden_size()});
    return module->forward(*x, Passed<kCell>({zeros, zeros}));
  };
  return b.Finish(native, [=]() -> Outputs {
    const auto [h, c] = ref::Step(
        CellOf(kCell, o), {module->weight_ih, module->weight_hh, module->bias_ih, module->bias_hh},
        *x, *state);
    return {h, c};
  });
}

// The list that forward reads the parameters from is protected.
template <typename Impl>
struct Exposed : Impl {
  using Impl::flat_weights_;
  using Impl::flat_weights_names_;
  using Impl::Impl;
};

ref::Stack StackOf(Cell cell, O o, const Tensors& flat) {
  ref::Stack stack{.cell = CellOf(cell, o), .bidirectional = o.bidirectional, .dropout = o.dropout};
  for (auto next = flat.begin(); next != flat.end();) {
    const auto take = [&](bool present) { return present ? *next++ : Tensor(); };
    stack.weights.push_back(
        {take(true), take(true), take(o.bias), take(o.bias), take(o.projection > 0)});
  }
  return stack;
}

// On the CPU, where packing wants them. They differ while they can.
Tensor Lengths(const Builder& b, O o) {
  if (o.packing == Net::kDense) return {};
  const Tensor sorted = (b.size("sequence") - at::arange(b.size("batch"))).clamp_min(1);
  return o.packing == Net::kUnsorted || o.wrong == Net::kOrder ? sorted.roll(1) : sorted;
}

// libtorch's layers take only batches; Python's lend a lone sequence a batch of one, as this does.
ref::Unrolled Unbatched(const Tensor& x, const ref::State& state,
                        const std::function<ref::Unrolled(const Tensor&, const ref::State&)>& run) {
  const auto lend = [](const Tensor& t) { return t.defined() ? t.unsqueeze(1) : t; };
  const auto take = [](const Tensor& t) { return t.defined() ? t.squeeze(1) : t; };
  const auto [output, last] = run(lend(x), {lend(state.h), lend(state.c)});
  return {take(output), {take(last.h), take(last.c)}};
}

template <typename Impl, Cell kCell>
Instance Layers(Builder& b, O given) {
  auto options = OptionsFor<Impl, kCell>(b, given)
                     .num_layers(given.layers)
                     .batch_first(given.batch_first)
                     .dropout(given.dropout)
                     .bidirectional(given.bidirectional);
  if constexpr (kCell == Cell::kLstm) options.proj_size(given.projection);
  const auto module = std::make_shared<Exposed<Impl>>(options);
  Net o = given;
  if (o.dropout > 0 && !b.training()) {
    module->eval();
    o.dropout = 0;
  }
  Ints shape = InputShape(b, o), state_shape = b.Batched({});
  shape.insert(shape.begin() + (o.batch_first ? 1 : 0), b.size("sequence"));
  state_shape.insert(state_shape.begin(), o.layers * (o.bidirectional ? 2 : 1));
  const Slot x = b.Input("input", shape);
  const StateSlots state(b, o, kCell, state_shape);
  for (size_t i = 0; i < module->flat_weights_.size(); ++i)
    b.Parameter(module->flat_weights_names_[i], module->flat_weights_[i]);

  const Tensor lengths = Lengths(b, o);
  int64_t per_step = 0;
  for (const Tensor& weight : module->flat_weights_)
    per_step += weight.dim() == 2 ? weight.numel() : 0;
  b.MultiplyAdds(per_step *
                 (lengths.defined() ? lengths.sum().item<int64_t>() : x->numel() / x->size(-1)));
  const auto native = [=](const Tensor& input, const ref::State& first) -> ref::Unrolled {
    if (!lengths.defined()) {
      const auto [output, last] = module->forward(input, Passed<kCell>(first));
      return {output, Returned(last)};
    }
    const auto [output, last] = module->forward_with_packed_input(
        rnn::pack_padded_sequence(input, lengths, o.batch_first, o.packing == Net::kSorted),
        Passed<kCell>(first));
    return {get<0>(rnn::pad_packed_sequence(output, o.batch_first)), Returned(last)};
  };
  const auto decomposed = [=](const Tensor& input, const ref::State& first) -> ref::Unrolled {
    const auto swapped = [&](const Tensor& t) { return o.batch_first ? t.transpose(0, 1) : t; };
    const auto [output, last] =
        ref::Unroll(StackOf(kCell, o, module->flat_weights_), swapped(input), first,
                    lengths.defined() ? lengths.to(input.device()) : lengths);
    return {swapped(output), last};
  };
  const auto body = [&](const auto& run) {
    return [=, batched = b.form() != kNoBatch]() -> Outputs {
      const auto [output, last] = batched ? run(*x, *state) : Unbatched(*x, *state, run);
      return {output, last.h, last.c};
    };
  };
  return b.Finish(body(native), body(decomposed));
}

}  // namespace

Entries Recurrent() {
  const std::vector<NamedSize> step = {
      {"batch", 3, 64, 1, 17}, {"input", 2, 512, 1, 17}, {"hidden", 4, 512, 1, 33}};
  std::vector<NamedSize> sequence = step;
  sequence.push_back({"sequence", 4, 100, 1, 7});
  const Rows<Net> shared = {{"default", {}},
                            {"no_bias", {.bias = false}},
                            {"state", {.state = true}},
                            {"no_batch_state", {.state = true}, kNoBatch}};
  const Rows<Net> cells =
      Join(shared, {{"wrong_dims", {}, kExtraDims, "Expected input to be 1D or 2D"},
                    {"wrong_input_size",
                     {.wrong = Net::kInputFeatures},
                     kBatch,
                     "input has inconsistent input_size"},
                    {"wrong_hidden_size",
                     {.state = true, .wrong = Net::kStateFeatures},
                     kBatch,
                     "has inconsistent hidden_size"},
                    {"wrong_state_batch",
                     {.state = true, .wrong = Net::kStateBatch},
                     kBatch,
                     "doesn't match hidden0 batch size"}});
  const Rows<Net> layers = Join(
      shared,
      {{"layers", {.layers = 2}},
       {"batch_first", {.batch_first = true}},
       {"dropout", {.layers = 2, .dropout = 0.25}},
       {"bidirectional", {.bidirectional = true}},
       {"deep", {.layers = 2, .batch_first = true, .bidirectional = true, .state = true}},
       {"packed", {.packing = Net::kSorted}},
       {"packed_unsorted", {.state = true, .packing = Net::kUnsorted}},
       {"packed_bidirectional",
        {.batch_first = true, .bidirectional = true, .state = true, .packing = Net::kUnsorted}},
       {"packed_dropout", {.layers = 2, .dropout = 0.25, .packing = Net::kUnsorted}},
       {"bad_dropout",
        {.layers = 2, .dropout = 2},
        kBatch,
        "dropout should be a number in range [0, 1]"},
       {"no_layers", {.layers = 0}, kBatch, "num_layers must be greater than zero"},
       {"wrong_dims", {}, kExtraDims, "input must have 3 dimensions"},
       {"wrong_input_size", {.wrong = Net::kInputFeatures}, kBatch, "must be equal to input_size"},
       {"wrong_hidden_size",
        {.state = true, .wrong = Net::kStateFeatures},
        kBatch,
        "Expected hidden"},
       {"wrong_state_batch", {.state = true, .wrong = Net::kStateBatch}, kBatch, "Expected hidden"},
       {"wrong_order",
        {.packing = Net::kSorted, .wrong = Net::kOrder},
        kBatch,
        "must be sorted in decreasing order"}});
  const Rows<Net> relu = {{"relu", {.relu = true}},
                          {"relu_state", {.bias = false, .relu = true, .state = true}}};
  const Rows<Net> projections = {
      {"projection", {.projection = 3}},
      {"deep_projection",
       {.layers = 2, .bias = false, .bidirectional = true, .projection = 3, .state = true}},
      {"packed_projection", {.projection = 3, .packing = Net::kUnsorted}},
      {"negative_projection", {.projection = -1}, kBatch, "proj_size has to be a positive integer"},
      {"large_projection", {.projection = 4}, kBatch, "smaller than hidden_size"}};
  const auto forms = {kNoBatch, kEmptyBatch};
  return {
      {"RNNCell", "rnn_cell", step,
       Cases(OneStep<nn::RNNCellImpl, Cell::kTanh>, Join(cells, relu), forms)},
      {"GRUCell", "gru_cell", step, Cases(OneStep<nn::GRUCellImpl, Cell::kGru>, cells, forms)},
      {"LSTMCell", "lstm_cell", step, Cases(OneStep<nn::LSTMCellImpl, Cell::kLstm>, cells, forms)},
      {"RNN", "rnn", sequence,
       Cases(Layers<nn::RNNImpl, Cell::kTanh>,
             Join(Join(layers, relu), {{"packed_relu", {.relu = true, .packing = Net::kUnsorted}}}),
             forms)},
      {"GRU", "gru", sequence, Cases(Layers<nn::GRUImpl, Cell::kGru>, layers, forms)},
      {"LSTM", "lstm", sequence,
       Cases(Layers<nn::LSTMImpl, Cell::kLstm>, Join(layers, projections), forms)},
  };
}

}  // namespace gradgate::catalog
