#include "kernels/rnn/stack.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <sstream>
#include <stdexcept>

#include "kernels/reference/primitives.h"
#include "kernels/rnn/function.h"

namespace gradgate::rnn {
namespace {

using reference::Widened;

template <typename Part>
void Write(std::ostream& out, const Part& part) {
  if constexpr (std::same_as<Part, Ints>) {
    out << py::Object(py::Object(part).Items()).AsString();
  } else if constexpr (std::same_as<Part, py::Object>) {
    out << part.AsString();
  } else {
    out << part;
  }
}

template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  std::ostringstream message;
  (Write(message, parts), ...);
  throw std::runtime_error(message.str());
}

// Empty if `given` is undefined.
Ints CheckedBatchSizes(const Ints& input, const Tensor& given) {
  const size_t dims = given.defined() ? 2 : 3;
  if (input.size() != dims) Refuse("input must have ", dims, " dimensions, got ", input.size());
  if (input[0] == 0) Refuse("a sequence must have at least one step");
  if (!given.defined()) return {};
  if (given.dim() != 1 || !given.is_cpu() || given.dtype() != Dtype::kInt64)
    Refuse("batch_sizes must be a vector of int64 on the CPU");
  Ints sizes = given.Method("tolist").AsInts();
  if (sizes.empty() || sizes.back() <= 0 || sizes.front() > input[0] ||
      !std::ranges::is_sorted(sizes, std::greater()) ||
      std::reduce(sizes.begin(), sizes.end()) != input[0]) {
    Refuse("batch_sizes must be positive, never rise, and add up to the input's ", input[0],
           " rows");
  }
  return sizes;
}

void RequireTensors(const char* name, const Tensors& objects) {
  for (const Tensor& object : objects) {
    if (!object.IsInstance(Torch("Tensor")))
      Refuse("Expected a tensor as ", name, ", got ", object.Type().Attr("__name__"));
  }
}

// Widens the weights and the states, and refuses those that do not fit the widened input `x`.
class OperandChecker {
 public:
  explicit OperandChecker(const Tensor& x) : dtype_(x.dtype()), device_(x.device()) {}

  Tensor operator()(const char* name, const Tensor& tensor, const Ints& sizes) const {
    if (tensor.sizes() != sizes)
      Refuse("Expected ", name, " of size ", sizes, ", got ", tensor.sizes());
    Tensor widened = Widened(tensor);
    if (widened.dtype() != dtype_ || widened.device() != device_) {
      Refuse("Expected ", name, " of the input's dtype and device, got ", tensor.Attr("dtype"),
             " on ", tensor.Attr("device"));
    }
    return widened;
  }

 private:
  const Dtype dtype_;
  const Device device_;
};

// These two add no operator where there is only one part, since each costs autograd a node.
Tensor Join(const Tensors& parts, int64_t dim) {
  return parts.size() == 1 ? parts[0] : Cat(parts, dim);
}
Tensors Split(const Tensor& whole, int64_t count) {
  return count == 1 ? Tensors{whole} : whole.chunk(count);
}

// The sizes of a stack, as its first weights and its options give them.
struct Sizes {
  int64_t directions = 1;
  // Layers times directions.
  int64_t count = 1;
  bool projected = false;
  // The features of c, of all gates together, and of h.
  int64_t hidden = 0, gates = 0, state = 0;
};

Sizes CheckedSizes(const StackOptions& options, int64_t features, const Tensors& weights) {
  const int64_t directions = options.bidirectional ? 2 : 1, each = options.biases ? 4 : 2;
  // The minimum keeps an absurd number of layers from overflowing.
  const int64_t count = std::min(options.layers, std::ssize(weights) + 1) * directions;
  const bool projected = options.cell == Cell::kLstm && std::ssize(weights) == count * (each + 1);
  if (!projected && std::ssize(weights) != count * each)
    Refuse("Expected ", each, " weights for each layer and direction, got ", weights.size(),
           " in all");
  const Ints w_ih = weights[0].sizes(), w_hh = weights[1].sizes();
  if (w_ih.size() != 2 || w_hh.size() != 2 || ElementCount(w_hh) == 0)
    Refuse("weight_ih and weight_hh must be matrices");
  if (features != w_ih[1])
    Refuse("input.size(-1) must be equal to input_size. Expected ", w_ih[1], ", got ", features);
  const int64_t hidden = w_hh[0] / GatesOf(options.cell);
  return {directions,
          count,
          projected,
          hidden,
          hidden * GatesOf(options.cell),
          projected ? w_hh[1] : hidden};
}

}  // namespace

Tensors RunStack(const StackOptions& options, const Tensor& input, const Tensors& weights,
                 const Tensors& state, const Tensor& batch_sizes) {
  if (options.layers <= 0) Refuse("num_layers must be greater than zero");
  if (!(options.dropout >= 0 && options.dropout <= 1))
    Refuse("dropout should be a number in range [0, 1]");
  RequireTensors("each weight", weights);
  RequireTensors("each part of the state", state);
  const Dtype dtype = input.dtype();
  if (!IsInexact(dtype)) Refuse("input must be of a floating type");
  const Ints input_sizes = input.sizes();
  Layer layer{options.cell, CheckedBatchSizes(input_sizes, batch_sizes)};
  const int64_t batch = batch_sizes.defined() ? layer.batch_sizes[0] : input_sizes[1];
  const Sizes sizes = CheckedSizes(options, input_sizes.back(), weights);
  const bool lstm = options.cell == Cell::kLstm;
  if (!state.empty() && state.size() != (lstm ? 2 : 1))
    Refuse("Expected ", lstm ? "h and c" : "h alone", " as the state, got ", state.size(),
           " tensors");

  Tensor x = Widened(input);
  const OperandChecker checked(x);
  Tensors hs(sizes.count), cs(sizes.count);
  if (!state.empty()) {
    hs = Split(checked("hidden state", state[0], {sizes.count, batch, sizes.state}), sizes.count);
    if (lstm)
      cs = Split(checked("hidden cell state", state[1], {sizes.count, batch, sizes.hidden}),
                 sizes.count);
  }
  auto next = weights.begin();
  for (int64_t first = 0; first < sizes.count; first += sizes.directions) {
    if (first > 0 && options.dropout > 0)
      x = Tensor(Torch("dropout")({x, options.dropout, /*train=*/true}));
    const int64_t features = first == 0 ? input_sizes.back() : sizes.directions * sizes.state;
    Tensors outputs;
    for (int64_t i = first; i < first + sizes.directions; ++i) {
      Operands operands = {x, checked("weight_ih", *next++, {sizes.gates, features}),
                           checked("weight_hh", *next++, {sizes.gates, sizes.state})};
      if (options.biases) {
        operands[kBiasIh] = checked("bias_ih", *next++, {sizes.gates});
        operands[kBiasHh] = checked("bias_hh", *next++, {sizes.gates});
      }
      if (sizes.projected)
        operands[kWeightHr] = checked("weight_hr", *next++, {sizes.state, sizes.hidden});
      operands[kH] = hs[i];
      operands[kC] = cs[i];
      layer.reverse = i > first;
      const auto [output, h, c] = Differentiable(layer, operands);
      outputs.push_back(output);
      hs[i] = h;
      cs[i] = c;
    }
    x = Join(outputs, -1);
  }
  Tensors results = {x, Join(hs, 0)};
  if (lstm) results.push_back(Join(cs, 0));
  if (x.dtype() != dtype) {
    for (Tensor& result : results) result = result.to(dtype);
  }
  return results;
}

}  // namespace gradgate::rnn
