// rnn.*: one LSTM written in many ways, and gradgate's own fused kernels.

#include <cmath>

#include "engine/catalog/entry.h"
#include "kernels/reference/norms.h"
#include "kernels/rnn/lstm_loops.h"
#include "kernels/rnn/stack.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using ref::Cell;
using ref::State;
using ref::Unrolled;

// The largest sizes that a sweep tries. The fused kernels' is past their tiles, panels and vectors.
constexpr int64_t kMaxSize = 17, kMaxFusedSize = 129;
// One for each member of CellWeights.
constexpr int kSlotsPerLayer = 5;

struct Net {
  Cell cell = Cell::kLstm;
  int64_t layers = 1;
  bool bias = true;
  double dropout = 0;
  bool bidirectional = false;
  bool projection = false;
  // The initial state is given.
  bool state = true;
  // Sequences differ in length, the longest first.
  bool ragged = false;
  bool last_state_only = false;
};

// A network's inputs and weights.
class Parts {
 public:
  Parts(Builder& b, const Net& net) : net_(net) {
    const int64_t batch = b.Batched({})[0], sequence = b.size("sequence"),
                  hidden = b.size("hidden");
    const int64_t directions = net.bidirectional ? 2 : 1, count = net.layers * directions;
    const int64_t width = net.projection ? (hidden + 1) / 2 : hidden;
    const int64_t wide = hidden * rnn::GatesOf(net.cell);
    if (net.dropout > 0 && !b.training()) net_.dropout = 0;
    x = b.Input("input", {sequence, batch, b.size("input")});
    if (net.state) h_ = b.Input("h0", {count, batch, width});
    if (net.state && net.cell == Cell::kLstm) c_ = b.Input("c0", {count, batch, hidden});
    // From the whole sequence down to half of it.
    if (net.ragged) lengths = sequence - (Arange(batch) * (sequence + 1)).floor_divide(2 * batch);

    const double bound = 1 / std::sqrt(hidden);
    int64_t per_row = 0;
    for (int64_t i = 0; i < count; ++i) {
      const std::string layer =
          "_l" + std::to_string(i / directions) + (i % directions == 1 ? "_reverse" : "");
      const auto add = [&](const char* name, const Ints& shape, bool present = true) {
        weights_.push_back(present ? b.Weight(name + layer, shape, {-bound, bound})
                                   : Builder::Absent());
        if (present && shape.size() == 2) per_row += shape[0] * shape[1];
      };
      add("weight_ih", {wide, i < directions ? b.size("input") : directions * width});
      add("weight_hh", {wide, width});
      add("bias_ih", {wide}, net.bias);
      add("bias_hh", {wide}, net.bias);
      add("weight_hr", {width, hidden}, net.projection);
    }
    b.MultiplyAdds(per_row *
                   (net.ragged ? static_cast<int64_t>(lengths.sum().item()) : sequence * batch));
  }

  ref::Stack stack() const {
    ref::Stack stack{
        .cell = net_.cell, .bidirectional = net_.bidirectional, .dropout = net_.dropout};
    for (auto w = weights_.begin(); w != weights_.end(); w += kSlotsPerLayer)
      stack.weights.push_back({*w[0], *w[1], *w[2], *w[3], *w[4]});
    return stack;
  }

  State state() const { return {*h_, *c_}; }

  Outputs Returned(const Unrolled& result) const {
    return {net_.last_state_only ? Tensor() : result.output, result.state.h, result.state.c};
  }

  Slot x;
  Tensor lengths;

 private:
  Net net_;
  Slot h_ = Builder::Absent(), c_ = Builder::Absent();
  std::vector<Slot> weights_;
};

// `kRun` is as reference::Unroll, but with `lengths` on the CPU.
template <auto kRun>
Instance Running(Builder& b, const Net& net) {
  const Parts p(b, net);
  return b.Finish([=] { return p.Returned(kRun(p.stack(), *p.x, p.state(), p.lengths)); },
                  [=] {
                    const Tensor lengths = net.ragged ? p.lengths.to(p.x->device()) : Tensor();
                    return p.Returned(ref::Unroll(p.stack(), *p.x, p.state(), lengths));
                  });
}

template <auto kLoop>
Unrolled Looping(const ref::Stack& stack, const Tensor& x, const State& state,
                 const Tensor& /*lengths*/) {
  return rnn::Layered(kLoop, stack, x, state);
}

// `kOperator` is as rnn::RunStack.
template <auto kOperator>
Unrolled Calling(const ref::Stack& stack, const Tensor& x, const State& state,
                 const Tensor& lengths) {
  Tensors weights, initial = {state.h, state.c}, results;
  for (const auto& [a, b, c, d, e] : stack.weights) weights.insert(weights.end(), {a, b, c, d, e});
  for (Tensors* list : {&weights, &initial})
    std::erase_if(*list, [](const Tensor& tensor) { return !tensor.defined(); });
  const rnn::StackOptions options{
      stack.cell, std::ssize(stack.weights) / (stack.bidirectional ? 2 : 1),
      stack.weights[0].input_bias.defined(), stack.bidirectional, stack.dropout};
  if (lengths.defined()) {
    const py::Object& utilities = py::Import("torch.nn.utils.rnn");
    const py::Object packed = utilities.Method("pack_padded_sequence", {x, lengths});
    const Tensor rows(packed.Attr("data")), batch_sizes(packed.Attr("batch_sizes"));
    results = kOperator(options, rows, weights, initial, batch_sizes);
    const py::Object output = utilities.Method("PackedSequence", {results[0], batch_sizes});
    results[0] = Tensor(utilities.Method("pad_packed_sequence", {output}).Item(0));
  } else {
    results = kOperator(options, x, weights, initial, Tensor());
  }
  results.resize(3);
  return {results[0], {results[1], results[2]}};
}

Tensors AtenLstm(const rnn::StackOptions& o, const Tensor& x, const Tensors& weights,
                 const Tensors& state, const Tensor& batch_sizes) {
  const py::Object& lstm = Torch("lstm");
  return TensorsOf(batch_sizes.defined()
                       ? lstm({x, batch_sizes, state, weights, o.biases, o.layers, o.dropout,
                               /*train=*/true, o.bidirectional})
                       : lstm({x, state, weights, o.biases, o.layers, o.dropout, /*train=*/true,
                               o.bidirectional, /*batch_first=*/false}));
}

Instance WithLayerNorm(Builder& b, bool native) {
  const Parts p(b, {.bias = false});
  std::vector<Slot> affine;
  for (const std::string name : {"norm_ih", "norm_hh", "norm_c"}) {
    const int64_t features = b.size("hidden") * (name == "norm_c" ? 1 : 4);
    affine.push_back(b.Weight(name + ".weight", {features}, {0.5, 1}));
    affine.push_back(b.Weight(name + ".bias", {features}));
  }
  const auto norm = [affine](size_t which) {
    return ref::Norm{*affine[2 * which], *affine[2 * which + 1]};
  };
  const rnn::Normalize normalize = [=](const Tensor& x, int which) {
    const auto [weight, bias, eps] = norm(which);
    if (native) return Tensor(Torch("layer_norm")({x, Ints{x.size(1)}, weight, bias, eps}));
    const Tensor centered = x - x.Call("mean", {1, true});
    return centered * (centered.square().Call("mean", {1, true}) + eps).rsqrt() * weight + bias;
  };
  const auto body = [p](const rnn::Loop& loop) {
    return [=] { return p.Returned(rnn::Layered(loop, p.stack(), *p.x, p.state())); };
  };
  return b.Finish(body(std::bind_front(rnn::LayerNormLoop, normalize)),
                  body([=](const ref::CellWeights& weights, const Tensor& x, State state) {
                    return ref::UnrollNormalized(weights, {norm(0), norm(1), norm(2)}, x,
                                                 std::move(state));
                  }));
}

Rows<Net> FusedRows(Cell cell) {
  Rows<Net> rows = {{"default", {}},
                    {"no_bias", {.bias = false, .state = false}},
                    {"dropout", {.layers = 2, .dropout = 0.25}},
                    {"bidirectional", {.layers = 2, .bidirectional = true}},
                    {"packed", {.state = false, .ragged = true}},
                    {"packed_bidirectional", {.bidirectional = true, .ragged = true}},
                    {"packed_dropout", {.layers = 2, .dropout = 0.25, .ragged = true}},
                    {"last_state", {.last_state_only = true}},
                    {"empty_batch", {}, kEmptyBatch}};
  for (Row<Net>& row : rows) row.options.cell = cell;
  if (cell == Cell::kTanh) {
    rows.push_back({"relu", {.cell = Cell::kRelu}});
    rows.push_back({"packed_relu", {.cell = Cell::kRelu, .bidirectional = true, .ragged = true}});
  } else if (cell == Cell::kLstm) {
    rows.push_back({"projection", {.layers = 2, .projection = true, .state = false}});
    rows.push_back(
        {"packed_projection", {.bidirectional = true, .projection = true, .ragged = true}});
  }
  return rows;
}

}  // namespace

Entries RnnFamily() {
  const auto entry = [](const char* name, std::vector<Recipe> cases, int64_t max_size = kMaxSize) {
    return Entry{.module = name,
                 .sizes = {{"sequence", 4, 100, 1, 7},
                           {"batch", 3, 64, 1, max_size},
                           {"input", 2, 512, 1, max_size},
                           {"hidden", 5, 512, 1, max_size}},
                 .cases = std::move(cases),
                 .prefix = "rnn."};
  };
  const auto one = [&](const char* name, Instance (*build)(Builder&, const Net&),
                       const Net& net = {}) {
    return entry(name, Cases<Net>(build, {{"default", net}}));
  };
  const auto fused = [&](const char* name, Cell cell) {
    return entry(name, Cases(Running<Calling<rnn::RunStack>>, FusedRows(cell)), kMaxFusedSize);
  };
  Entry normalized = entry("lstm_layernorm",
                           Cases<bool>(WithLayerNorm, {{"native", true}, {"decomposed", false}}));
  normalized.timed = 2;
  return {one("lstm_aten", Running<Calling<AtenLstm>>),
          one("lstm_packed", Running<Calling<AtenLstm>>, {.ragged = true}),
          one("lstm_cell", Running<Looping<rnn::CellLoop>>),
          one("lstm_simple", Running<Looping<rnn::SimpleLoop>>, {.last_state_only = true}),
          one("lstm_premul", Running<Looping<rnn::PremulLoop>>),
          one("lstm_premul_bias", Running<Looping<rnn::PremulBiasLoop>>),
          one("lstm_multilayer", Running<Looping<rnn::CellLoop>>, {.layers = 2}),
          one("lstm_dropout", Running<Looping<rnn::CellLoop>>, {.layers = 2, .dropout = 0.25}),
          one("lstm_varlen", Running<rnn::OneByOne>, {.ragged = true}),
          normalized,
          fused("lstm_fused", Cell::kLstm),
          fused("gru_fused", Cell::kGru),
          fused("rnn_fused", Cell::kTanh)};
}

}  // namespace gradgate::catalog
