#include "kernels/rnn/cpu/product.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rnn/cpu/product.cc"
#include <hwy/foreach_target.h>
// The others must follow it.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgate::rnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
// A tile of sums, a row of the panel and one element of `a` fill the 32 or 16 vector registers.
constexpr int kTileVectors = HWY_MAX_BYTES >= 64 ? 4 : 2;
template <typename T>
constexpr int64_t kWidth = kTileVectors * kLanes<T>;

// A tile's rows of `a` stay in L1 while they are multiplied by a block of panels, which stays in
// L2.
constexpr int64_t kMaxDepth = 512;
constexpr int64_t kBlockBytes = HWY_MAX_BYTES >= 64 ? 384 << 10 : 128 << 10;
// In a transposed `a`, this many elements ahead is a later cache line, which the next tiles read.
constexpr int64_t kPrefetchAhead = 16;

template <typename T>
int64_t Width() {
  return kWidth<T>;
}

// Of the panel that starts at column `first`.
template <typename T>
int64_t VectorsOf(int64_t first, int64_t columns) {
  return hwy::DivCeil(std::min(kWidth<T>, columns - first), kLanes<T>);
}

// Copies a square of up to kLanes rows and columns from a matrix whose columns are contiguous.
template <typename T>
HWY_INLINE void CopyTransposed(const T* from, int64_t from_stride, int64_t rows, int64_t columns,
                               T* to, int64_t to_stride) {
  const hn::ScalableTag<T> d;
  constexpr int kSide = kLanes<T>;
  std::array<hn::Vec<decltype(d)>, kSide> square, shuffled;
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i)
    square[i] = i < columns ? hn::LoadN(d, from + i * from_stride, rows) : hn::Zero(d);
  HWY_UNROLL(4)
  for (int round = 1; round < kSide; round *= 2) {
    HWY_UNROLL(8)
    for (size_t i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(d, square[i], square[i + kSide / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(d, square[i], square[i + kSide / 2]);
    }
    square = shuffled;
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) {
    if (i < rows) hn::Store(square[i], d, to + i * to_stride);
  }
}

template <typename T>
void PackPanels(const Matrix<const T> matrix, T* packed, int64_t begin, int64_t end) {
  const hn::ScalableTag<T> d;
  for (int64_t first = begin * kWidth<T>; first < end * kWidth<T>; first += kWidth<T>) {
    const int64_t width = VectorsOf<T>(first, matrix.columns) * kLanes<T>;
    const int64_t left = matrix.columns - first;
    const T* from = matrix.data + first * matrix.column_stride;
    T* to = packed + first * matrix.rows;
    if (matrix.column_stride == 1) {
      for (int64_t k = 0; k < matrix.rows; ++k, from += matrix.row_stride, to += width) {
        for (int64_t j = 0; j < width; j += kLanes<T>)
          hn::Store(hn::LoadN(d, from + j, left - j), d, to + j);
      }
      continue;
    }
    for (int64_t j = 0; j < width; j += kLanes<T>) {
      for (int64_t k = 0; k < matrix.rows; k += kLanes<T>) {
        CopyTransposed(from + j * matrix.column_stride + k, matrix.column_stride, matrix.rows - k,
                       left - j, to + k * width + j, width);
      }
    }
  }
}

template <typename T>
struct Tile {
  const T* a;
  int64_t a_row_stride, a_column_stride, depth;
  const T* panel;
  T* c;
  // `columns` counts from the tile's first to the matrix's last.
  int64_t c_stride, columns;
  bool add;
  // Memory that is needed soon. A line of it is fetched at each step.
  const char* prefetch;
  int64_t prefetch_stride;
};

template <typename T, int kRows, int kVectors>
void MultiplyTile(const Tile<T>& tile) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  V sums[kRows][kVectors];
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = hn::Zero(d);
      hwy::Prefetch(tile.c + r * tile.c_stride + v * kLanes<T>);
    }
  }
  const T* a = tile.a;
  const T* panel = tile.panel;
  const char* prefetch = tile.prefetch;
  for (int64_t k = tile.depth; k > 0; --k) {
    V b[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) b[v] = hn::Load(d, panel + v * kLanes<T>);
    if constexpr (kRows > 2) __builtin_prefetch(prefetch, 0, 2);
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const V x = hn::Set(d, a[r * tile.a_row_stride]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, b[v], sums[r][v]);
    }
    a += tile.a_column_stride;
    panel += kVectors * kLanes<T>;
    prefetch += tile.prefetch_stride;
  }
  const Tile<T> out = tile;
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      T* const c = out.c + r * out.c_stride + v * kLanes<T>;
      if (v + 1 < kVectors || out.columns >= kVectors * kLanes<T>) {
        hn::StoreU(out.add ? sums[r][v] + hn::LoadU(d, c) : sums[r][v], d, c);
      } else {
        const int64_t left = out.columns - v * kLanes<T>;
        hn::StoreN(out.add ? sums[r][v] + hn::LoadN(d, c, left) : sums[r][v], d, c, left);
      }
    }
  }
}

template <typename T, int... kShapes>
constexpr auto TileKernels(std::integer_sequence<int, kShapes...> /*shapes*/) {
  return std::array{&MultiplyTile<T, kShapes / kTileVectors + 1, kShapes % kTileVectors + 1>...};
}

template <typename T>
void MultiplyPanels(const Matrix<const T> a, const T* packed, const Matrix<T> c, bool add,
                    int64_t begin, int64_t end) {
  static constexpr auto kKernels =
      TileKernels<T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  // Each element of a transposed `a` is on a cache line of its own.
  const int64_t max_depth = a.column_stride == 1 ? kMaxDepth : kMaxDepth / 2;
  const int64_t stride = hwy::DivCeil(a.columns, hwy::DivCeil(a.columns, max_depth));
  const int64_t block = std::max<int64_t>(1, kBlockBytes / (stride * kWidth<T> * sizeof(T)));
  const int64_t tiles = hwy::DivCeil(a.rows, kTileRows);
  for (int64_t panels = begin; panels < end; panels += block) {
    for (int64_t k = 0; k < a.columns; k += stride) {
      const int64_t depth = std::min(stride, a.columns - k);
      for (int64_t row = 0, left = tiles; left > 0; --left) {
        // Tiles have about equal heights, since one with few rows is slow.
        const int64_t rows = hwy::DivCeil(a.rows - row, left);
        const T* from = a.data + row * a.row_stride + k * a.column_stride;
        for (int64_t panel = panels; panel < std::min(panels + block, end); ++panel) {
          const int64_t first = panel * kWidth<T>, vectors = VectorsOf<T>(first, c.columns);
          const T* b = packed + first * a.columns + k * vectors * kLanes<T>;
          const bool transposed = a.column_stride != 1;
          kKernels[(rows - 1) * kTileVectors + vectors - 1](
              {from, a.row_stride, a.column_stride, depth, b, c.data + row * c.row_stride + first,
               c.row_stride, c.columns - first, add || k > 0,
               reinterpret_cast<const char*>(transposed ? from + kPrefetchAhead : from),
               transposed ? a.column_stride * int64_t{sizeof(T)} : 0});
        }
        row += rows;
      }
    }
  }
}

}  // namespace gradgate::rnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgate::rnn::cpu {

template <typename T>
int64_t PanelWidth() {
  HWY_EXPORT_T(Table, Width<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)();
}

template <typename T>
void Pack(const Matrix<const T>& matrix, T* packed, int64_t begin, int64_t end) {
  HWY_EXPORT_T(Table, PackPanels<T>);
  HWY_DYNAMIC_DISPATCH_T(Table)(matrix, packed, begin, end);
}

template <typename T>
void Multiply(const Matrix<const T>& a, const T* packed, const Matrix<T>& c, bool add,
              int64_t begin, int64_t end) {
  HWY_EXPORT_T(Table, MultiplyPanels<T>);
  HWY_DYNAMIC_DISPATCH_T(Table)(a, packed, c, add, begin, end);
}

template int64_t PanelWidth<float>();
template int64_t PanelWidth<double>();
template void Pack(const Matrix<const float>&, float*, int64_t, int64_t);
template void Pack(const Matrix<const double>&, double*, int64_t, int64_t);
template void Multiply(const Matrix<const float>&, const float*, const Matrix<float>&, bool,
                       int64_t, int64_t);
template void Multiply(const Matrix<const double>&, const double*, const Matrix<double>&, bool,
                       int64_t, int64_t);

}  // namespace gradgate::rnn::cpu
#endif
