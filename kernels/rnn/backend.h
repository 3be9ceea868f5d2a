// What the time loop needs from a device, for one forward or backward pass in float or double.
//
// Making and destroying a Backend needs the GIL. The methods that compute may be called only inside
// Execute. They record nothing for autograd.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "kernels/rnn/matrix.h"
#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

class Backend {
 public:
  // Takes some sequences through some steps, using the backend that it is given.
  using SequenceLoop = std::function<void(const Backend&, Range sequences)>;

  virtual ~Backend() = default;

  // How many rows' products to take out of the time loop at once.
  virtual int64_t BatchedRows() const = 0;
  // How many elements of space Pack needs for a matrix of this size.
  virtual int64_t PackedSize(int64_t rows, int64_t columns) const = 0;
  // Called for memory that has just been allocated.
  virtual void AdviseNewMemory(const Buffer& /*buffer*/) const {}

  // Runs `work`, which must not use Python itself.
  virtual void Execute(const std::function<void()>& work) const = 0;

  // `matrix` as Multiply takes its right factor. The result may be stored in `space`.
  virtual Matrix Pack(const Matrix& matrix, const Matrix& space) const = 0;

  // With `add`, these add to their result instead of overwriting it.
  virtual void Multiply(const Matrix& a, const Matrix& packed, const Matrix& result,
                        bool add) const = 0;
  virtual void Copy(const Matrix& from, const Matrix& result, bool add) const = 0;
  virtual void SumRows(const Matrix& from, const Matrix& result, bool add) const = 0;
  virtual void Zero(const Matrix& result) const = 0;

  // Calls `loop` on ranges that together cover the sequences of `steps`, perhaps in parallel.
  // Each step reads `weight_bytes` of weights.
  virtual void ForSequences(std::span<const Step> steps, int64_t /*weight_bytes*/,
                            const SequenceLoop& loop) const {
    loop(*this, {0, BatchOf(steps)});
  }

  // One step's gates, for those of a SequenceLoop's sequences that are running. `state_product` is
  // h·W_hhᵀ, with a row for each sequence of the batch.
  virtual void Gates(const Tape& tape, const Step& step, const Matrix& state_product,
                     Range sequences) const = 0;
  virtual void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step,
                             Range sequences) const = 0;

  // Run all of `steps`, both the gates and the products with W_hh, if the device has a kernel for
  // that. If not, they do nothing and return false. Backward runs the last step first.
  virtual bool Persist(const Tape& /*tape*/, std::span<const Step> /*steps*/,
                       const Matrix& /*weight*/) const {
    return false;
  }
  virtual bool PersistBackward(const Tape& /*tape*/, const Adjoints& /*adjoints*/,
                               std::span<const Step> /*steps*/, const Matrix& /*weight*/) const {
    return false;
  }

 protected:
  // The most sequences in any of the steps.
  static int64_t BatchOf(std::span<const Step> steps) {
    return std::max(steps.front().count, steps.back().count);
  }
};

// Uses as many threads as torch.get_num_threads() says.
std::unique_ptr<Backend> CpuBackend(bool doubles);
// For the device of `like`. Throws if gradgate was built without a CUDA compiler.
std::unique_ptr<Backend> CudaBackend(const Tensor& like);

}  // namespace gradgate::rnn
