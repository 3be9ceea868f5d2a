#include "kernels/reference/recurrent.h"

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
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

// The state as a module takes it: None, h, or an LSTM's (h, c).
py::Object Passed(const ref::State& state) {
  return state.c.defined() ? py::Tuple({state.h, state.c}) : py::Object(state.h);
}

ref::State Returned(Cell cell, const py::Object& state) {
  if (cell != Cell::kLstm) return {Tensor(state)};
  return {Tensor(state.Item(0)), Tensor(state.Item(1))};
}

Module NewModule(const char* name, const Builder& b, O o, Keywords options = {}) {
  options.push_back({"bias", o.bias});
  if (o.relu) options.push_back({"nonlinearity", "relu"});
  if (o.projection != 0) options.push_back({"proj_size", o.projection});
  return Module(name, {b.size("input"), b.size("hidden")}, options);
}

ref::CellWeights WeightsOf(const NamedSlots& p, const std::string& suffix = "") {
  return {p["weight_ih" + suffix], p["weight_hh" + suffix], p["bias_ih" + suffix],
          p["bias_hh" + suffix], p["weight_hr" + suffix]};
}

Ints InputShape(const Builder& b, O o) {
  return b.Batched({b.size("input") + (o.wrong == Net::kInputFeatures ? 1 : 0)});
}

Instance OneStep(const char* name, Cell cell, Builder& b, O o) {
  const Module module = NewModule(name, b, o);
  const Slot x = b.Input("input", InputShape(b, o));
  const StateSlots state(b, o, cell, b.Batched({}));
  const NamedSlots p = b.Parameters(module);
  const auto listed = [](const ref::State& next) { return Outputs{next.h, next.c}; };
  return b.Finish([=] { return listed(Returned(cell, module({*x, Passed(*state)}))); },
                  [=] { return listed(ref::Step(CellOf(cell, o), WeightsOf(p), *x, *state)); });
}

ref::Stack StackOf(Cell cell, O o, const NamedSlots& p) {
  ref::Stack stack{.cell = CellOf(cell, o), .bidirectional = o.bidirectional, .dropout = o.dropout};
  for (int64_t layer = 0; layer < o.layers; ++layer) {
    const std::string suffix = "_l" + std::to_string(layer);
    stack.weights.push_back(WeightsOf(p, suffix));
    if (o.bidirectional) stack.weights.push_back(WeightsOf(p, suffix + "_reverse"));
  }
  return stack;
}

// On the CPU, where packing wants them. They differ while they can.
Tensor Lengths(const Builder& b, O o) {
  if (o.packing == Net::kDense) return {};
  const Tensor sorted = (b.size("sequence") - Arange(b.size("batch"))).clamp_min(1);
  return o.packing == Net::kUnsorted || o.wrong == Net::kOrder ? sorted.roll(1) : sorted;
}

// Returns the output, padded again if it was packed, and the last state.
Outputs RunModule(const Module& module, Cell cell, O o, const Tensor& x, const ref::State& first,
                  const Tensor& lengths) {
  const py::Object& rnn = py::Import("torch.nn.utils.rnn");
  py::Object input = x;
  if (lengths.defined())
    input =
        rnn.Method("pack_padded_sequence", {x, lengths, o.batch_first, o.packing == Net::kSorted});
  const py::Object result = module({input, Passed(first)});
  py::Object output = result.Item(0);
  if (lengths.defined())
    output = rnn.Method("pad_packed_sequence", {output, o.batch_first}).Item(0);
  const auto [h, c] = Returned(cell, result.Item(1));
  return {Tensor(output), h, c};
}

Outputs RunDecomposition(const ref::Stack& stack, O o, const Tensor& x, const ref::State& first,
                         const Tensor& lengths) {
  // A single sequence becomes a batch of one.
  const bool batched = x.dim() == 3;
  const auto in = [&](const Tensor& t) { return batched || !t.defined() ? t : t.unsqueeze(1); };
  const auto out = [&](const Tensor& t) { return batched || !t.defined() ? t : t.squeeze(1); };
  const auto swapped = [&](const Tensor& t) { return o.batch_first ? t.transpose(0, 1) : t; };
  const auto [output, last] = ref::Unroll(stack, swapped(in(x)), {in(first.h), in(first.c)},
                                          lengths.defined() ? lengths.to(x.device()) : lengths);
  return {out(swapped(output)), out(last.h), out(last.c)};
}

Instance Layers(const char* name, Cell cell, Builder& b, Net o) {
  const Module module = NewModule(name, b, o,
                                  {{"num_layers", o.layers},
                                   {"batch_first", o.batch_first},
                                   {"dropout", o.dropout},
                                   {"bidirectional", o.bidirectional}});
  // With cuDNN this method would move the checker's tensors into a buffer of the module's.
  module.SetAttr("flatten_parameters",
                 py::Function([](const py::Objects&) { return py::Object(); }));
  if (o.dropout > 0 && !b.training()) {
    module.SetTraining(false);
    o.dropout = 0;
  }
  Ints shape = InputShape(b, o), state_shape = b.Batched({});
  shape.insert(shape.begin() + (o.batch_first ? 1 : 0), b.size("sequence"));
  state_shape.insert(state_shape.begin(), o.layers * (o.bidirectional ? 2 : 1));
  const Slot x = b.Input("input", shape);
  const StateSlots state(b, o, cell, state_shape);
  const NamedSlots p = b.Parameters(module);

  const Tensor lengths = Lengths(b, o);
  int64_t per_step = 0;
  for (const ref::CellWeights& weights : StackOf(cell, o, p).weights) {
    for (const Tensor& matrix : {weights.input, weights.hidden, weights.projection}) {
      per_step += matrix.defined() ? matrix.numel() : 0;
    }
  }
  b.MultiplyAdds(per_step * (lengths.defined() ? lengths.sum().Method("item").AsInt()
                                               : x->numel() / x->size(-1)));
  return b.Finish([=] { return RunModule(module, cell, o, *x, *state, lengths); },
                  [=] { return RunDecomposition(StackOf(cell, o, p), o, *x, *state, lengths); });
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
       {"wrong_dims", {}, kExtraDims, "Expected input to be 2D or 3D"},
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
      {"negative_projection", {.projection = -1}, kBatch, "be a positive integer"},
      {"large_projection", {.projection = 4}, kBatch, "smaller than hidden_size"}};
  const auto forms = {kNoBatch, kEmptyBatch};
  return {
      {"RNNCell", "rnn_cell", step,
       Cases(std::bind_front(OneStep, "RNNCell", Cell::kTanh), Join(cells, relu), forms)},
      {"GRUCell", "gru_cell", step,
       Cases(std::bind_front(OneStep, "GRUCell", Cell::kGru), cells, forms)},
      {"LSTMCell", "lstm_cell", step,
       Cases(std::bind_front(OneStep, "LSTMCell", Cell::kLstm), cells, forms)},
      {"RNN", "rnn", sequence,
       Cases(std::bind_front(Layers, "RNN", Cell::kTanh),
             Join(Join(layers, relu), {{"packed_relu", {.relu = true, .packing = Net::kUnsorted}}}),
             forms)},
      {"GRU", "gru", sequence, Cases(std::bind_front(Layers, "GRU", Cell::kGru), layers, forms)},
      {"LSTM", "lstm", sequence,
       Cases(std::bind_front(Layers, "LSTM", Cell::kLstm), Join(layers, projections), forms)},
  };
}

}  // namespace gradgate::catalog
