// Replaces backend.cc where there is no CUDA compiler.
#include <stdexcept>

#include "kernels/rnn/backend.h"

namespace gradgate::rnn {

std::unique_ptr<Backend> CudaBackend(const Tensor& /*like*/) {
  throw std::runtime_error(
      "gradgate was built without its CUDA kernels; build it with nvcc on PATH");
}

}  // namespace gradgate::rnn
