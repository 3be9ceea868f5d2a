// How an instance's tensors map to the flat vectors x and y. Not thread-safe.
//
// x is the differentiable inputs. y is the outputs that carry a gradient; if none does, it is all
// that could, since their gradient is then zero according to the subject.
#pragma once

#include <string>
#include <vector>

#include "engine/boundary/subject.h"
#include "engine/numeric/function.h"

namespace gradgate {

class Signature {
 public:
  using Vector = numeric::Vector;

  struct OutputOptions {
    // Makes y of the same outputs as this one's.
    const Signature* like = nullptr;
    // y is every inexact output, whether or not it carries a gradient.
    bool all = false;
    // Empty: `output`, or `output0`, `output1` and so on.
    std::vector<std::string> names;
  };

  // `inputs` must outlive this.
  Signature(Framework& framework, const std::vector<Input>& inputs);
  // Once, with the outputs of the first call. Throws ShapesDiffer if they are not those of `like`.
  void DescribeOutputs(const Arrays& outputs, const OutputOptions& options);

  // The blocks of x and of y, and which input or output each one is.
  const numeric::Blocks& x_blocks() const { return x_blocks_; }
  const numeric::Blocks& y_blocks() const { return y_blocks_; }
  const std::vector<size_t>& varied() const { return varied_; }
  const std::vector<size_t>& tracked() const { return tracked_; }
  // A block for every output, in y or not.
  const numeric::Blocks& results() const { return results_; }
  const std::vector<ArrayType>& result_types() const { return result_types_; }

  bool has_empty_input() const;
  const Device& device() const { return device_; }
  Dtype narrowest_input() const { return narrowest_input_; }
  // Of all inputs and outputs.
  int64_t elements() const { return elements_; }

  // New arrays for all inputs, at x + step·u.
  Arrays Values(const Vector& x, const Vector& u = {}, double step = 0) const;
  // New arrays for all inputs; null for those that are not in x.
  Arrays Tangents(const Vector& u) const;
  // New arrays for all outputs; null for those that v leaves at zero or does not cover.
  Arrays Cotangents(const Vector& v) const;

  // The vector of one array for each block; and of those among all outputs that are in y.
  Vector FlattenX(Arrays varied) const;
  Vector FlattenY(Arrays outputs) const;
  // Those of all inputs that are in x, and of all outputs that are in y.
  Arrays Varied(Arrays inputs) const;
  Arrays Tracked(Arrays outputs) const;
  bool SameShapes(const Arrays& outputs) const;

 private:
  Framework& framework_;
  const std::vector<Input>& inputs_;
  Device device_;
  Dtype narrowest_input_ = Dtype::kFloat64;
  int64_t elements_ = 0;
  std::vector<size_t> varied_, tracked_;
  numeric::Blocks x_blocks_, y_blocks_, results_;
  // For each block of x; and for each output.
  std::vector<Ints> strides_;
  std::vector<ArrayType> result_types_;
};

}  // namespace gradgate
