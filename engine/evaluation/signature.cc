#include "engine/evaluation/signature.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/boundary/errors.h"
#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

Arrays Select(Arrays all, const std::vector<size_t>& indices) {
  Arrays selected;
  selected.reserve(indices.size());
  for (const size_t index : indices) selected.push_back(std::move(all[index]));
  return selected;
}

}  // namespace

Signature::Signature(Framework& framework, const std::vector<Input>& inputs)
    : framework_(framework), inputs_(inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    const Array& value = *input.value;
    elements_ += value.numel();
    if (!value.device().is_cpu()) device_ = value.device();
    if (!input.differentiable) continue;
    numeric::Block& block = Append(x_blocks_, input.name, value);
    block.low = input.bounds.low;
    block.high = input.bounds.high;
    if (block.format.epsilon > FormatOf(narrowest_input_).epsilon) narrowest_input_ = value.dtype();
    varied_.push_back(i);
    strides_.push_back(UnusualStrides(value));
  }
}

void Signature::DescribeOutputs(const Arrays& outputs, const OutputOptions& options) {
  if (options.like != nullptr && !options.like->SameShapes(outputs)) {
    std::string shapes;
    for (const ArrayPtr& output : outputs)
      absl::StrAppend(&shapes, " [", absl::StrJoin(output->sizes(), ", "), "]");
    throw ShapesDiffer(
        absl::StrCat(outputs.size(), outputs.size() == 1 ? " tensor:" : " tensors:", shapes));
  }
  const bool all = options.all || std::ranges::none_of(outputs, &Array::requires_grad);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Array& output = *outputs[k];
    std::string name = outputs.size() == 1 ? "output" : absl::StrCat("output", k);
    if (k < options.names.size()) name = options.names[k];
    Append(results_, name, output);
    result_types_.push_back(output.type());
    elements_ += output.numel();
    const bool tracked = options.like != nullptr
                             ? std::ranges::count(options.like->tracked_, k) > 0
                             : (all && output.inexact()) || output.requires_grad();
    if (!tracked) continue;
    tracked_.push_back(k);
    Append(y_blocks_, name, output);
  }
}

bool Signature::has_empty_input() const {
  return std::ranges::any_of(inputs_, [](const Input& input) { return input.value->numel() == 0; });
}

Arrays Signature::Values(const Vector& x, const Vector& u, double step) const {
  Arrays values;
  values.reserve(inputs_.size());
  size_t b = 0;
  for (const Input& input : inputs_) {
    if (!input.differentiable) {
      values.push_back(input.value->Clone());
      continue;
    }
    const numeric::Block& block = x_blocks_[b];
    const auto fill = [&](double* out) {
      if (step == 0) {
        std::copy_n(x.data() + block.begin, block.size(), out);
      } else {
        numeric::Shift(x.data() + block.begin, u.data() + block.begin, step, block.low, block.high,
                       block.size(), out);
      }
    };
    values.push_back(framework_.NewArray(input.value->type(), input.value->sizes(), strides_[b++],
                                         std::ref(fill)));
  }
  return values;
}

Arrays Signature::Tangents(const Vector& u) const {
  Arrays tangents(inputs_.size());
  for (size_t b = 0; b < varied_.size(); ++b) {
    tangents[varied_[b]] =
        Unflatten(framework_, u, x_blocks_[b], inputs_[varied_[b]].value->type());
  }
  return tangents;
}

Arrays Signature::Cotangents(const Vector& v) const {
  Arrays cotangents(results_.size());
  for (size_t b = 0; b < y_blocks_.size(); ++b) {
    const numeric::Block& block = y_blocks_[b];
    const bool used = y_blocks_.size() == 1 || block.size() == 0 ||
                      std::any_of(v.begin() + block.begin, v.begin() + block.end,
                                  [](double weight) { return weight != 0; });
    if (used) cotangents[tracked_[b]] = Unflatten(framework_, v, block, result_types_[tracked_[b]]);
  }
  return cotangents;
}

numeric::Vector Signature::FlattenX(Arrays varied) const {
  return Flatten(framework_, std::move(varied), x_blocks_);
}

numeric::Vector Signature::FlattenY(Arrays outputs) const {
  // In two statements, so that the outputs which are not in y are freed first.
  Arrays tracked = Tracked(std::move(outputs));
  return Flatten(framework_, std::move(tracked), y_blocks_);
}

Arrays Signature::Varied(Arrays inputs) const { return Select(std::move(inputs), varied_); }
Arrays Signature::Tracked(Arrays outputs) const { return Select(std::move(outputs), tracked_); }

bool Signature::SameShapes(const Arrays& outputs) const {
  return std::ranges::equal(
      outputs, results_, [](const ArrayPtr& output, const numeric::Block& block) {
        const Ints& sizes = output->sizes();
        return sizes.size() + (IsComplex(output->dtype()) ? 1 : 0) == block.shape.size() &&
               std::equal(sizes.begin(), sizes.end(), block.shape.begin());
      });
}

}  // namespace gradgate
