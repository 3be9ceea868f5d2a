#include "kernels/rnn/cpu/product.h"

#include <gtest/gtest.h>
#include <hwy/aligned_allocator.h>
#include <hwy/targets.h>

#include <random>
#include <vector>

namespace gradgate::rnn::cpu {
namespace {

// Small integers, whose products and sums are exact, with a gap after each row or column.
template <typename T>
struct Filled {
  Filled(int64_t rows, int64_t columns, bool transposed, std::mt19937& random) {
    const int64_t stride = (transposed ? rows : columns) + static_cast<int64_t>(random() % 3);
    values.resize(stride * (transposed ? columns : rows));
    for (T& value : values) value = static_cast<T>(random() % 9) - 4;
    matrix = {values.data(), rows, columns, transposed ? 1 : stride, transposed ? stride : 1};
  }

  int64_t Index(int64_t i, int64_t j) const {
    return i * matrix.row_stride + j * matrix.column_stride;
  }

  std::vector<T> values;
  Matrix<const T> matrix;
};

template <typename T>
void ExpectExactProduct(std::mt19937& random) {
  const auto size = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  const int64_t m = size(20), n = size(random() % 8 == 0 ? 700 : 140);
  const int64_t k = size(random() % 8 == 0 ? 1100 : 40);
  const Filled<T> a(m, k, random() % 2, random), b(k, n, random() % 2, random);
  Filled<T> c(m, n, false, random);
  const bool add = random() % 2;
  std::vector<T> expected = c.values;
  for (int64_t i = 0; i < m * n; ++i) {
    T& sum = expected[c.Index(i / n, i % n)];
    if (!add) sum = 0;
    for (int64_t l = 0; l < k; ++l)
      sum += a.values[a.Index(i / n, l)] * b.values[b.Index(l, i % n)];
  }

  const int64_t panels = hwy::DivCeil(n, PanelWidth<T>()), cut = size(panels);
  const auto packed = hwy::AllocateAligned<T>(panels * k * PanelWidth<T>());
  for (const auto& [begin, end] : {std::pair(cut, panels), {0, cut}}) {
    Pack(b.matrix, packed.get(), begin, end);
    Multiply<T>(a.matrix, packed.get(), {c.values.data(), m, n, c.matrix.row_stride}, add, begin,
                end);
  }
  ASSERT_EQ(c.values, expected) << m << " x " << k << " x " << n;
}

TEST(Product, IsExactOnIntegersAndWritesNothingElseInEveryInstructionSet) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 300; ++trial) {
      ExpectExactProduct<float>(random);
      ExpectExactProduct<double>(random);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace gradgate::rnn::cpu
