// Matrices inside tensors, which the time loop can slice and address without calling Python.
//
// Buffer::Bind and a Buffer's destructor need the GIL. Any thread may use a Matrix without it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/tensor/tensor.h"

namespace gradgate::rnn {

inline constexpr int64_t kCacheLineBytes = 64;

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

class Buffer;

// The indices from `begin` to `end` - 1.
struct Range {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
  Range Shifted(int64_t by) const { return {begin + by, end + by}; }
};

// The offset and the strides count elements. The default stands for an absent matrix.
struct Matrix {
  const Buffer* buffer = nullptr;
  int64_t offset = 0, rows = 0, columns = 0, row_stride = 0, column_stride = 1;

  bool defined() const { return buffer != nullptr; }
  // Null for an absent matrix.
  void* data() const;

  Matrix Rows(Range range) const {
    return {buffer,       offset + range.begin * row_stride, range.size(), columns, row_stride,
            column_stride};
  }
  Matrix Transposed() const { return {buffer, offset, columns, rows, column_stride, row_stride}; }

  bool operator==(const Matrix&) const = default;
};

// The memory of one tensor, divided into matrices. Reserve them all, and then Bind a tensor of
// size() elements. So many arrays cost only one of PyTorch's allocations.
class Buffer {
 public:
  explicit Buffer(int64_t element_bytes) : element_bytes_(element_bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  // Each matrix starts a whole number of cache lines after the first.
  Matrix Reserve(int64_t rows, int64_t columns) { return Reserve(rows, columns, columns); }
  Matrix Reserve(int64_t rows, int64_t columns, int64_t row_stride);

  // Uses a copy if `tensor` is not contiguous. Throws if it has another number of bytes.
  void Bind(const Tensor& tensor);

  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * element_bytes_; }
  const Tensor& tensor() const { return tensor_; }
  void* Address(int64_t offset) const { return data_ + offset * element_bytes_; }

 private:
  const int64_t element_bytes_;
  int64_t size_ = 0;
  Tensor tensor_;
  std::byte* data_ = nullptr;
};

inline void* Matrix::data() const { return defined() ? buffer->Address(offset) : nullptr; }

}  // namespace gradgate::rnn
