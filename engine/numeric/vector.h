// The flat array of doubles on which the checker does its own arithmetic. Nothing here is
// synchronised.
#pragma once

#include <cstdint>
#include <memory>

// Compiles a loop for several instruction sets; the loader picks the best.
#if defined(__clang__) || defined(__SANITIZE_THREAD__)
#define GRADGATE_VECTORISED
#else
#define GRADGATE_VECTORISED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#endif

namespace gradgate::numeric {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool contains(int64_t index) const { return index >= begin && index < end; }
};

// A handle: copies share their elements, as tensors do.
class Vector {
 public:
  Vector() = default;
  // Uninitialised.
  explicit Vector(int64_t size);
  Vector(int64_t size, double value);
  Vector(std::shared_ptr<double[]> data, int64_t size) : data_(std::move(data)), size_(size) {}

  int64_t size() const { return size_; }
  Range all() const { return {0, size_}; }
  double* data() const { return data_.get(); }
  double* begin() const { return data(); }
  double* end() const { return data() + size_; }
  double& operator[](int64_t index) const { return data_[index]; }

  // A new vector of `element(i)` for each index.
  template <typename Element>
  static Vector Generate(int64_t size, Element element) {
    Vector vector(size);
    for (int64_t i = 0; i < size; ++i) vector[i] = element(i);
    return vector;
  }

  // A copy that is zero outside `range`.
  Vector Only(Range range) const;

 private:
  std::shared_ptr<double[]> data_;
  int64_t size_ = 0;
};

// Asks for huge pages under a large new array. Faulting in small ones costs more than filling them.
void AdviseHugePages(double* data, int64_t size);

// The sum of a[i]·b[i] over the terms in which b is not zero, so that b can mask a NaN in a.
struct Product {
  double sum = 0;
  // The sums of the squares of those terms, and of their a[i].
  double term_squares = 0;
  double a_squares = 0;

  void operator+=(const Product& other);
};
Product Dot(const Vector& a, const Vector& b, Range range);

// Over the finite elements of `range`.
struct Magnitude {
  double rms = 0;
  double largest = 0;
  int64_t non_finite = 0;
};
Magnitude Measure(const Vector& vector, Range range);

// The median size of the elements that are finite and not zero, from a sample; 1 if there are none.
double TypicalSize(const Vector& vector, Range range);

// out[i] = x[i] + step·u[i] for i < size, held within [low, high].
void Shift(const double* x, const double* u, double step, double low, double high, int64_t size,
           double* out);

// Seeded, and the same on every machine.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next();

  // Random signs, with sizes in [scale/2, scale]: no element is so small as to hide an error.
  void FillSigned(const Vector& vector, Range range, double scale);
  Vector Signed(int64_t size, double scale);

  // These use all of a double's digits, so that no two values are equal: uniform in [0, 1); or
  // bell-shaped, with mean 0 and variance 1.
  void FillUniform(double* out, int64_t size);
  void FillBell(double* out, int64_t size);

 private:
  uint64_t state_;
};

}  // namespace gradgate::numeric
