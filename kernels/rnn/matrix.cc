#include "kernels/rnn/matrix.h"

#include <stdexcept>

namespace gradgate::rnn {

Matrix Buffer::Reserve(int64_t rows, int64_t columns, int64_t row_stride) {
  const int64_t line = kCacheLineBytes / element_bytes_, offset = DivideUp(size_, line) * line;
  size_ = offset + rows * row_stride;
  return {this, offset, rows, columns, row_stride};
}

void Buffer::Bind(const Tensor& tensor) {
  tensor_ = tensor.contiguous();
  // Arguments are validated before forward, but `.data =` or a hook may replace a saved tensor.
  if (tensor_.Attr("nbytes").AsInt() != bytes()) {
    throw std::runtime_error("a tensor that was saved for backward has changed its size or dtype");
  }
  data_ = tensor_.data<std::byte>();
}

}  // namespace gradgate::rnn
