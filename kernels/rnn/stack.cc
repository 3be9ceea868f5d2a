#include "kernels/rnn/stack.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <numeric>

#include "kernels/reference/primitives.h"
#include "kernels/rnn/function.h"

namespace gradgate::rnn {
namespace {

using at::Tensor;
using reference::Widened;

std::vector<int64_t> BatchSizes(const Tensor& input, const std::optional<Tensor>& given) {
  const int64_t dims = given ? 2 : 3;
  TORCH_CHECK(input.dim() == dims, "input must have ", dims, " dimensions, got ", input.dim());
  TORCH_CHECK(input.size(0) > 0, "a sequence must have at least one step");
  if (!given) return std::vector<int64_t>(input.size(0), input.size(1));
  TORCH_CHECK(given->dim() == 1 && given->is_cpu() && given->scalar_type() == at::kLong,
              "batch_sizes must be a vector of int64 on the CPU");
  const Tensor flat = given->contiguous();
  std::vector<int64_t> sizes(flat.const_data_ptr<int64_t>(),
                             flat.const_data_ptr<int64_t>() + flat.numel());
  TORCH_CHECK(!sizes.empty() && sizes.back() > 0 && sizes.front() <= input.size(0) &&
                  std::ranges::is_sorted(sizes, std::greater()) &&
                  std::reduce(sizes.begin(), sizes.end()) == input.size(0),
              "batch_sizes must be positive, never rise, and add up to the input's ", input.size(0),
              " rows");
  return sizes;
}

// `tensor`, widened, if it is as the kernels will take it to be.
Tensor Checked(const char* name, const Tensor& tensor, at::IntArrayRef sizes, const Tensor& x) {
  TORCH_CHECK(tensor.sizes() == sizes, "Expected ", name, " of size ", sizes, ", got ",
              tensor.sizes());
  Tensor wide = Widened(tensor);
  TORCH_CHECK(wide.scalar_type() == x.scalar_type() && wide.device() == x.device(), "Expected ",
              name, " of the input's dtype and device, got ", tensor.scalar_type(), " on ",
              tensor.device());
  return wide;
}

Tensor Stacked(const std::vector<Tensor>& states) {
  return states.size() == 1 ? states[0].unsqueeze(0) : at::stack(states);
}

}  // namespace

std::vector<Tensor> Stack(const Shape& shape, const Tensor& input, at::TensorList weights,
                          at::TensorList state, const std::optional<Tensor>& batch_sizes) {
  TORCH_CHECK(shape.layers > 0, "num_layers must be greater than zero");
  TORCH_CHECK(shape.dropout >= 0 && shape.dropout <= 1,
              "dropout should be a number in range [0, 1]");
  TORCH_CHECK(input.is_floating_point() || input.is_complex(), "input must be of a floating type");
  Layer layer{shape.cell, BatchSizes(input, batch_sizes)};
  const bool lstm = shape.cell == Cell::kLstm;
  const int64_t directions = shape.bidirectional ? 2 : 1, plain = shape.biases ? 4 : 2;
  const int64_t count = std::min(shape.layers, std::ssize(weights) + 1) * directions;
  const bool projected = lstm && std::ssize(weights) == count * (plain + 1);
  TORCH_CHECK(projected || std::ssize(weights) == count * plain, "Expected ", plain,
              " weights for each layer and direction, got ", weights.size(), " in all");
  TORCH_CHECK(state.empty() || state.size() == (lstm ? 2 : 1), "Expected ",
              lstm ? "h and c" : "h alone", " as the state, got ", state.size(), " tensors");
  TORCH_CHECK(weights[0].dim() == 2 && weights[1].dim() == 2 && weights[1].numel() > 0,
              "weight_ih and weight_hh must be matrices");
  TORCH_CHECK(input.size(-1) == weights[0].size(1),
              "input.size(-1) must be equal to input_size. Expected ", weights[0].size(1), ", got ",
              input.size(-1));
  const int64_t hidden = weights[1].size(0) / GatesOf(shape.cell);
  const int64_t wide = hidden * GatesOf(shape.cell),
                width = projected ? weights[1].size(1) : hidden;

  Tensor x = Widened(input).flatten(0, -2);
  std::vector<Tensor> initial;
  initial.reserve(state.size());
  for (size_t k = 0; k < state.size(); ++k) {
    initial.push_back(Checked(k == 0 ? "hidden state" : "hidden cell state", state[k],
                              {count, layer.batch_sizes[0], k == 0 ? width : hidden}, x));
  }
  std::vector<Tensor> hs, cs;
  const Tensor* next = weights.begin();
  for (int64_t first = 0; first < count; first += directions) {
    if (first > 0 && shape.dropout > 0) x = at::dropout(x, shape.dropout, /*train=*/true);
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      Operands operands = {x, Checked("weight_ih", *next++, {wide, x.size(1)}, x),
                           Checked("weight_hh", *next++, {wide, width}, x)};
      if (shape.biases) {
        operands[kBiasIh] = Checked("bias_ih", *next++, {wide}, x);
        operands[kBiasHh] = Checked("bias_hh", *next++, {wide}, x);
      }
      if (projected) operands[kWeightHr] = Checked("weight_hr", *next++, {width, hidden}, x);
      for (size_t k = 0; k < initial.size(); ++k) operands[kH + k] = initial[k][i];
      layer.reverse = i > first;
      const auto [output, h, c] = Differentiable(layer, operands);
      outputs.push_back(output);
      hs.push_back(h);
      if (lstm) cs.push_back(c);
    }
    x = directions == 1 ? outputs[0] : at::cat(outputs, 1);
  }
  std::vector<Tensor> results = {
      batch_sizes ? x : x.view({input.size(0), input.size(1), x.size(1)}), Stacked(hs)};
  if (lstm) results.push_back(Stacked(cs));
  for (Tensor& result : results) result = result.to(input.scalar_type());
  return results;
}

}  // namespace gradgate::rnn
