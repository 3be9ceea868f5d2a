// Matrix products whose right factor is packed once and used many times, on the calling thread.
//
// A recurrence multiplies by the same weights at every step. A BLAS packs them anew each time,
// which at small batches costs more than the product. T is float or double.
#pragma once

#include <cstdint>

namespace gradgate::rnn::cpu {

template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t row_stride = 0, column_stride = 1;

  Matrix Rows(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }
};

// Ranges of rows are best cut at multiples of this.
inline constexpr int64_t kTileRows = 6;

// A packed matrix is [panels, rows, PanelWidth()], aligned to 64 bytes. The last panel's rows are
// only as long as they need be, in whole vectors.
template <typename T>
int64_t PanelWidth();

// Writes the panels from `begin` to `end`. One of the matrix's strides must be 1.
template <typename T>
void Pack(const Matrix<const T>& matrix, T* packed, int64_t begin, int64_t end);

// c = a·packed, or c += a·packed, in the columns of those panels. The rows of c are contiguous.
template <typename T>
void Multiply(const Matrix<const T>& a, const T* packed, const Matrix<T>& c, bool add,
              int64_t begin, int64_t end);

}  // namespace gradgate::rnn::cpu
