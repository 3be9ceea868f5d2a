#include "kernels/rnn/layer.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <ranges>

#include "kernels/rnn/device.h"

namespace gradgate::rnn {
namespace {

using at::Tensor;

const Device& DeviceOf(const Tensor& tensor) { return tensor.is_cuda() ? Cuda() : Cpu(); }

void* DataOf(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }

// Steps whose rows are adjacent.
struct Stretch {
  std::span<const Step> steps;
  int64_t first = 0, count = 0;

  Rows Of(const Tensor& tensor) const { return {tensor, first, count}; }
};

// Of about equal size, and in the order in which they run.
std::vector<Stretch> Stretches(std::span<const Step> steps, int64_t rows, int64_t usual) {
  const int64_t least = rows / ((rows + usual - 1) / usual);
  std::vector<Stretch> stretches;
  for (const Step& step : steps) {
    if (stretches.empty() || stretches.back().count >= least)
      stretches.push_back({{&step, size_t{0}}, step.first});
    Stretch& last = stretches.back();
    last = {{last.steps.data(), last.steps.size() + 1},
            std::min(last.first, step.first),
            last.count + step.count};
  }
  return stretches;
}

// Puts each sequence's initial state before its first step. In reverse, that differs among them.
void Begin(const Tensor& states, std::span<const Step> steps, const Tensor& initial) {
  int64_t begun = 0;
  for (const Step& step : steps) {
    if (step.count <= begun) continue;
    const Tensor rows = states.narrow(0, step.first + begun, step.count - begun);
    initial.defined() ? rows.copy_(initial.narrow(0, begun, step.count - begun)) : rows.zero_();
    begun = step.count;
  }
}

Tape TapeOf(Cell cell, const Kept& kept) {
  return {.cell = cell,
          .doubles = kept.gates.scalar_type() == at::kDouble,
          .rows = kept.gates.size(0),
          .hidden = kept.gates.size(1) / GatesOf(cell),
          .gates = kept.gates.data_ptr(),
          .states = kept.unprojected.defined() ? nullptr : kept.states.data_ptr(),
          .cells = DataOf(kept.cells)};
}

// Prepared when first used, since a device may run the steps in a way that has no need of it.
class Factor {
 public:
  Factor(const Tensor& weight, bool transposed) : weight_(weight), transposed_(transposed) {}

  const Tensor& operator*() {
    if (!prepared_.defined())
      prepared_ =
          DeviceOf(weight_).Prepare(transposed_ ? weight_.contiguous().t() : weight_.contiguous());
    return prepared_;
  }

 private:
  const Tensor& weight_;
  const bool transposed_;
  Tensor prepared_;
};

}  // namespace

std::vector<Step> Layer::Steps() const {
  std::vector<Step> steps;
  steps.reserve(batch_sizes.size());
  for (int64_t first = 0; const int64_t count : batch_sizes)
    steps.push_back({std::exchange(first, first + count), count});
  if (reverse) std::ranges::reverse(steps);
  for (size_t t = 1; t < steps.size(); ++t) {
    steps[t - 1].next_first = steps[t].first;
    steps[t - 1].next_count = steps[t].count;
  }
  return steps;
}

Results Forward(const Layer& layer, const Operands& operands, Kept& kept) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const c10::DeviceGuard on_device(operands[kInput].device());
  const Tensor x = operands[kInput].contiguous();
  const Device& device = DeviceOf(x);
  const int64_t rows = x.size(0), batch = layer.batch_sizes[0];
  const int64_t wide = operands[kWeightHh].size(0), hidden = wide / GatesOf(layer.cell);
  const bool projected = operands[kWeightHr].defined(), lstm = layer.cell == Cell::kLstm;
  const std::vector<Step> steps = layer.Steps();

  const Tensor output = device.Allocate({rows, operands[kWeightHh].size(1)}, x);
  kept.gates = device.Allocate({rows, wide}, x);
  kept.states = device.Allocate({rows + batch, output.size(1)}, x);
  Begin(kept.states, steps, operands[kH]);
  if (lstm || layer.cell == Cell::kGru) kept.cells = device.Allocate({rows + batch, hidden}, x);
  if (lstm) Begin(kept.cells, steps, operands[kC]);
  if (projected) kept.unprojected = device.Allocate({rows, hidden}, x);

  const auto bias = [&](Operand which) {
    return operands[which].defined() ? operands[which].contiguous() : x.new_zeros({wide});
  };
  const Tensor input_bias = bias(kBiasIh), hidden_bias = bias(kBiasHh);
  Tape tape = TapeOf(layer.cell, kept);
  tape.input_bias = input_bias.data_ptr();
  tape.hidden_bias = hidden_bias.data_ptr();
  tape.output = (projected ? kept.unprojected : output).data_ptr();

  Factor w_ih(operands[kWeightIh], true), w_hh(operands[kWeightHh], true),
      w_hr(operands[kWeightHr], true);
  const Tensor recalled = device.Allocate({batch, wide}, x);
  for (const Stretch& stretch : Stretches(steps, rows, device.BatchedRows())) {
    device.Multiply(stretch.Of(x), *w_ih, stretch.Of(kept.gates), false);
    if (!projected && device.Run(tape, stretch.steps, operands[kWeightHh])) continue;
    for (const Step& step : stretch.steps) {
      const auto [first, count, next_first, next_count] = step;
      device.Multiply({kept.states, first, count}, *w_hh, {recalled, 0, count}, false);
      device.Gates(tape, step, recalled);
      if (!projected) continue;
      device.Multiply({kept.unprojected, first, count}, *w_hr, {output, first, count}, false);
      const int64_t going_on = std::min(count, next_count);
      for (const auto& [b, n] : {std::pair(int64_t{0}, going_on), {going_on, count - going_on}}) {
        if (n > 0)
          kept.states.narrow(0, tape.After(step, b), n).copy_(output.narrow(0, first + b, n));
      }
    }
  }
  return {output, kept.states.narrow(0, rows, batch).clone(),
          lstm ? kept.cells.narrow(0, rows, batch).clone() : Tensor()};
}

Operands Backward(const Layer& layer, const Operands& operands, const Kept& kept,
                  const Results& gradients, const std::array<bool, kOperands>& wanted) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const c10::DeviceGuard on_device(operands[kInput].device());
  const Tensor x = operands[kInput].contiguous();
  const Device& device = DeviceOf(x);
  const Tape tape = TapeOf(layer.cell, kept);
  const int64_t batch = layer.batch_sizes[0], wide = kept.gates.size(1),
                width = kept.states.size(1);
  const bool projected = kept.unprojected.defined(), gru = layer.cell == Cell::kGru;
  const std::vector<Step> steps = layer.Steps();
  const std::vector<Stretch> stretches = Stretches(steps, tape.rows, device.BatchedRows());
  const int64_t most = std::ranges::max(stretches, {}, &Stretch::count).count;

  Operands d;
  for (const Operand which : {kInput, kWeightIh, kWeightHh, kWeightHr}) {
    if (wanted[which]) d[which] = device.Allocate(operands[which].sizes(), x);
  }
  const auto carried = [&](const Tensor& last, int64_t features) {
    return last.defined() ? last.clone(at::MemoryFormat::Contiguous)
                          : x.new_zeros({batch, features});
  };
  d[kH] = carried(gradients.h, width);
  if (layer.cell == Cell::kLstm) d[kC] = carried(gradients.c, tape.hidden);
  const Tensor upstream = gradients.output.defined() ? gradients.output.contiguous() : Tensor();

  // An odd number of cache lines apart, so that a column's elements fall into different sets.
  const int64_t line = 64 / x.element_size(), stride = ((wide + line - 1) / line | 1) * line;
  const auto scratch = [&] { return device.Allocate({most, stride}, x).narrow(1, 0, wide); };
  const Tensor seen = scratch(), recalled = gru ? scratch() : seen;
  const Tensor after_projection = projected ? device.Allocate({most, width}, x) : Tensor();
  const Tensor before_projection = projected ? device.Allocate({batch, tape.hidden}, x) : d[kH];
  Adjoints adjoints{.output = projected ? nullptr : DataOf(upstream),
                    .state = before_projection.data_ptr(),
                    .cell = DataOf(d[kC]),
                    .seen = seen.data_ptr(),
                    .recalled = recalled.data_ptr(),
                    .stride = stride};

  Factor w_ih(operands[kWeightIh], false), w_hh(operands[kWeightHh], false),
      w_hr(operands[kWeightHr], false);
  const auto step_back = [&](const Step& step) {
    const int64_t at = step.first - adjoints.first, count = step.count;
    if (projected) {
      const Tensor sum = after_projection.narrow(0, at, count).copy_(d[kH].narrow(0, 0, count));
      if (upstream.defined()) sum.add_(upstream.narrow(0, step.first, count));
      device.Multiply({sum}, *w_hr, {before_projection, 0, count}, false);
    }
    device.GatesBackward(tape, adjoints, step);
    device.Multiply({recalled, at, count}, *w_hh, {d[kH], 0, count}, gru);
  };
  for (const Stretch& stretch : stretches | std::views::reverse) {
    adjoints.first = stretch.first;
    if (projected || !device.RunBackward(tape, adjoints, stretch.steps, operands[kWeightHh]))
      std::ranges::for_each(stretch.steps | std::views::reverse, step_back);

    const bool add = &stretch != &stretches.back();
    const auto to_weight = [&](Operand weight, const Tensor& d_product, const Tensor& multiplied) {
      if (!wanted[weight]) return;
      device.Multiply({d_product.narrow(0, 0, stretch.count).t()},
                      device.Prepare(stretch.Of(multiplied).View()), {d[weight]}, add);
    };
    const auto to_bias = [&](Operand bias, const Tensor& d_product) {
      const Tensor sum = d_product.narrow(0, 0, stretch.count).sum(0);
      d[bias] = add ? d[bias].add_(sum) : sum;
    };
    if (wanted[kInput])
      device.Multiply({seen, 0, stretch.count}, *w_ih, stretch.Of(d[kInput]), false);
    to_weight(kWeightIh, seen, x);
    to_weight(kWeightHh, recalled, kept.states);
    to_weight(kWeightHr, after_projection, kept.unprojected);
    if (wanted[kBiasIh] || wanted[kBiasHh]) to_bias(kBiasIh, seen);
    if (wanted[kBiasHh] && gru) to_bias(kBiasHh, recalled);
  }
  if (wanted[kBiasHh] && !gru) d[kBiasHh] = d[kBiasIh].clone();
  for (size_t i = 0; i < d.size(); ++i) {
    if (!wanted[i]) d[i].reset();
  }
  return d;
}

}  // namespace gradgate::rnn
