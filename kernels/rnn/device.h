// What the time loop asks of a device. Tensors are of float or double, with no autograd.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

// Some rows of a matrix, without the cost of a view.
struct Rows {
  const at::Tensor& of;
  int64_t first = 0;
  int64_t count = of.size(0);

  at::Tensor View() const { return of.narrow(0, first, count); }
};

class Device {
 public:
  virtual ~Device() = default;

  // How many rows' products to take out of the time loop at once.
  virtual int64_t BatchedRows() const = 0;
  // Uninitialised, and of the type and device of `like`.
  virtual at::Tensor Allocate(at::IntArrayRef sizes, const at::Tensor& like) const = 0;

  // A matrix or its transpose, in the form that Multiply takes.
  virtual at::Tensor Prepare(const at::Tensor& matrix) const = 0;
  // c = a·prepared, or c += a·prepared.
  virtual void Multiply(Rows a, const at::Tensor& prepared, Rows c, bool add) const = 0;

  // `recalled` is h·W_hhᵀ.
  virtual void Gates(const Tape& tape, const Step& step, const at::Tensor& recalled) const = 0;
  virtual void GatesBackward(const Tape& tape, const Adjoints& adjoints,
                             const Step& step) const = 0;

  // Run all of `steps`, gates and products with W_hh alike, where the device has a faster way than
  // step by step. If not, they do nothing and return false. Backward runs the last step first.
  virtual bool Run(const Tape& /*tape*/, std::span<const Step> /*steps*/,
                   const at::Tensor& /*weight*/) const {
    return false;
  }
  virtual bool RunBackward(const Tape& /*tape*/, const Adjoints& /*adjoints*/,
                           std::span<const Step> /*steps*/, const at::Tensor& /*weight*/) const {
    return false;
  }
};

const Device& Cpu();
// Throws if gradgate was built without a CUDA compiler.
const Device& Cuda();

}  // namespace gradgate::rnn
