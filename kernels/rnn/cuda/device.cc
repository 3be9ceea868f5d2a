// Products go to cuBLAS through PyTorch, and the rest to our kernels, all on the current stream.
#include "kernels/rnn/device.h"

#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>

#include "kernels/rnn/cuda/kernels.h"

namespace gradgate::rnn {
namespace {

void* CurrentStream() {
  const c10::impl::VirtualGuardImpl cuda(at::kCUDA);
  return cuda.getStream(cuda.getDevice()).native_handle();
}

bool CanPersist(const Tape& tape, std::span<const Step> steps) {
  return cuda::CanPersist(tape, std::max(steps.front().count, steps.back().count));
}

class CudaDevice : public Device {
 public:
  int64_t BatchedRows() const override { return 16'384; }

  at::Tensor Allocate(at::IntArrayRef sizes, const at::Tensor& like) const override {
    return at::empty(sizes, like.options());
  }

  at::Tensor Prepare(const at::Tensor& matrix) const override { return matrix; }

  void Multiply(Rows a, const at::Tensor& prepared, Rows c, bool add) const override {
    c.View().addmm_(a.View(), prepared, /*beta=*/add ? 1 : 0);
  }

  void Gates(const Tape& tape, const Step& step, const at::Tensor& recalled) const override {
    cuda::Gates(tape, step, recalled.const_data_ptr(), CurrentStream());
  }

  void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step) const override {
    cuda::GatesBackward(tape, adjoints, step, CurrentStream());
  }

  bool Run(const Tape& tape, std::span<const Step> steps, const at::Tensor& weight) const override {
    if (!CanPersist(tape, steps)) return false;
    cuda::Run(tape, steps.data(), std::ssize(steps), weight.contiguous().const_data_ptr(),
              CurrentStream());
    return true;
  }

  bool RunBackward(const Tape& tape, const Adjoints& adjoints, std::span<const Step> steps,
                   const at::Tensor& weight) const override {
    if (!CanPersist(tape, steps)) return false;
    cuda::RunBackward(tape, adjoints, steps.data(), std::ssize(steps),
                      weight.contiguous().const_data_ptr(), CurrentStream());
    return true;
  }
};

}  // namespace

const Device& Cuda() {
  static const CudaDevice device;
  return device;
}

}  // namespace gradgate::rnn
