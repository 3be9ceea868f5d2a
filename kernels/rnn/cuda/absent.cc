// Stands in for device.cc where there is no CUDA compiler.
#include "kernels/rnn/device.h"

namespace gradgate::rnn {

const Device& Cuda() {
  TORCH_CHECK(false, "gradgate was built without its CUDA kernels; build it with nvcc on PATH");
}

}  // namespace gradgate::rnn
