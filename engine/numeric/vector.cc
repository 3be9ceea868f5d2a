#include "engine/numeric/vector.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace gradgate::numeric {
namespace {

// Partial sums this short, added in extended precision, lose no digit that matters.
constexpr int64_t kPartialSum = 4096;
// A median is taken from about this many elements.
constexpr int64_t kSampleSize = 127;

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;

// The finaliser of SplitMix64.
inline uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

inline double Fraction(uint64_t bits) {
  return std::bit_cast<double>((bits >> 12) | std::bit_cast<uint64_t>(1.0)) - 1;
}

GRADGATE_VECTORISED Product PartialDot(const double* a, const double* b, int64_t size) {
  double sum = 0, term_squares = 0, a_squares = 0;
#pragma omp simd reduction(+ : sum, term_squares, a_squares)
  for (int64_t i = 0; i < size; ++i) {
    const double value = a[i];
    const double kept = b[i] != 0 ? value : 0;
    const double term = kept * b[i];
    sum += term;
    term_squares += term * term;
    a_squares += kept * kept;
  }
  return {sum, term_squares, a_squares};
}

// Hashes each index with the 32-bit finaliser of MurmurHash3, which vectorises well.
GRADGATE_VECTORISED void FillHashed(double* out, int64_t size, uint64_t key, double scale) {
  const auto first_key = static_cast<uint32_t>(key);
  const auto second_key = static_cast<uint32_t>(key >> 32);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    uint32_t bits = (static_cast<uint32_t>(i) + first_key) * 0x9e3779b1U;
    bits = (bits ^ (bits >> 16) ^ second_key) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
    bits ^= bits >> 16;
    // Sixteen bits, so that a power of two times the value can be added to an input exactly.
    const auto magnitude = static_cast<int32_t>((bits >> 17) | 0x8000U);
    out[i] = ((bits & 1U) != 0 ? -magnitude : magnitude) * (scale * 0x1p-16);
  }
}

}  // namespace

void AdviseHugePages(double* data, int64_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = data;
  size_t bytes = size * sizeof(double);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

Vector::Vector(int64_t size) : Vector(std::make_shared_for_overwrite<double[]>(size), size) {
  AdviseHugePages(data(), size);
}

Vector::Vector(int64_t size, double value) : Vector(size) { std::fill(begin(), end(), value); }

Vector Vector::Only(Range range) const {
  Vector copy(size_, 0);
  std::copy(begin() + range.begin, begin() + range.end, copy.begin() + range.begin);
  return copy;
}

void Product::operator+=(const Product& other) {
  sum += other.sum;
  term_squares += other.term_squares;
  a_squares += other.a_squares;
}

Product Dot(const Vector& a, const Vector& b, Range range) {
  Product total;
  long double sum = 0;
  for (int64_t at = range.begin; at < range.end; at += kPartialSum) {
    const Product part = PartialDot(&a[at], &b[at], std::min(kPartialSum, range.end - at));
    total += part;
    sum += part.sum;
  }
  total.sum = static_cast<double>(sum);
  return total;
}

GRADGATE_VECTORISED Magnitude Measure(const Vector& vector, Range range) {
  const double* values = vector.data();
  double squares = 0, largest = 0, finite = 0;
#pragma omp simd reduction(+ : squares, finite) reduction(max : largest)
  for (int64_t i = range.begin; i < range.end; ++i) {
    const double size = std::abs(values[i]);
    const bool counts = size <= std::numeric_limits<double>::max();
    const double kept = counts ? size : 0;
    squares += kept * kept;
    largest = largest > kept ? largest : kept;
    finite += counts ? 1 : 0;
  }
  // The squares of very large or very small values leave the range of a double.
  const double rms = std::isnormal(squares) ? std::sqrt(squares / finite) : largest;
  return {rms, largest, range.size() - static_cast<int64_t>(finite)};
}

double TypicalSize(const Vector& vector, Range range) {
  std::vector<double> sample;
  // An odd stride does not keep to one column of a tensor.
  for (int64_t i = range.begin; i < range.end; i += (range.size() / kSampleSize) | 1) {
    if (std::isnormal(vector[i])) sample.push_back(std::abs(vector[i]));
  }
  if (sample.empty()) return 1;
  const auto middle = sample.begin() + std::ssize(sample) / 2;
  std::nth_element(sample.begin(), middle, sample.end());
  return *middle;
}

GRADGATE_VECTORISED void Shift(const double* x, const double* u, double step, double low,
                               double high, int64_t size, double* out) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const double moved = x[i] + step * u[i];
    const double raised = moved < low ? low : moved;
    out[i] = raised > high ? high : raised;
  }
}

uint64_t Random::Next() { return Mix(state_ += kGoldenRatio); }

GRADGATE_VECTORISED void Random::FillUniform(double* out, int64_t size) {
  const uint64_t key = Next();
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = Fraction(Mix(key + i * kGoldenRatio));
}

GRADGATE_VECTORISED void Random::FillBell(double* out, int64_t size) {
  const uint64_t key = Next();
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    // Four uniform numbers, whose leading digits are the four quarters of one hash.
    const uint64_t bits = Mix(key + i * kGoldenRatio);
    const double sum = Fraction(bits) + Fraction(std::rotl(bits, 16)) +
                       Fraction(std::rotl(bits, 32)) + Fraction(std::rotl(bits, 48));
    // That sum has only 18 bits of its own. A second hash gives the rest.
    out[i] = (sum - 2 + (Fraction(Mix(bits)) - 0.5) * 0x1p-16) * std::numbers::sqrt3;
  }
}

void Random::FillSigned(const Vector& vector, Range range, double scale) {
  FillHashed(vector.data() + range.begin, range.size(), Next(), scale);
}

Vector Random::Signed(int64_t size, double scale) {
  Vector vector(size);
  FillSigned(vector, vector.all(), scale);
  return vector;
}

}  // namespace gradgate::numeric
