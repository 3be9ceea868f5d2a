#include "kernels/rnn/cpu/gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rnn/cpu/gates.cc"
#include <hwy/foreach_target.h>
// The others must follow it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgate::rnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#undef GRADGATE_GATES
#define GRADGATE_GATES HWY_INLINE
#include "kernels/rnn/gates-inl.h"

// A whole vector, or the first `count` lanes of one.
template <typename Element, bool kWhole>
struct Lanes {
  using T = Element;
  using V = hn::Vec<hn::ScalableTag<T>>;

  HWY_INLINE V Load(const T* from) const {
    return kWhole ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
  }
  HWY_INLINE void Store(V v, T* to) const {
    kWhole ? hn::StoreU(v, d, to) : hn::StoreN(v, d, to, count);
  }
  HWY_INLINE V One() const { return hn::Set(d, 1); }
  HWY_INLINE V IfPositive(V x, V y) const { return hn::IfThenZeroElse(x <= hn::Zero(d), y); }

  // Highway's functions turn NaN into a number.
  HWY_INLINE V Tanh(V x) const { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(d, x)); }
  HWY_INLINE V Sigmoid(V x) const {
    const V small = hn::Exp(d, hn::Neg(hn::Abs(x)));
    return hn::IfThenElse(hn::IsNaN(x), x,
                          hn::IfNegativeThenElse(x, small, One()) / (One() + small));
  }

  size_t count = 0;
  hn::ScalableTag<T> d;
};

template <Cell kCell, typename L>
HWY_INLINE void Advance(const L& lanes, const Tape& tape, const Step& step,
                        const void* state_product, int64_t b, int64_t j) {
  constexpr int kGates = GatesOf(kCell);
  typename L::V products[kGates];
  for (int g = 0; g < kGates; ++g)
    products[g] =
        lanes.Load(static_cast<const L::T*>(state_product) + (b * kGates + g) * tape.hidden + j);
  ForwardUnits<kCell>(lanes, tape, step, b, j, products);
}

// The structs are copied, so that the compiler need not read them again after each store.
template <Cell kCell, typename T, bool kForward>
HWY_FLATTEN void Sweep(const Tape tape, const Adjoints adjoints, const Step step,
                       const void* state_product, int64_t begin, int64_t end) {
  const auto width = static_cast<int64_t>(hn::Lanes(hn::ScalableTag<T>()));
  const int64_t whole = tape.hidden / width * width;
  const Lanes<T, true> all;
  const Lanes<T, false> rest{static_cast<size_t>(tape.hidden - whole)};
  for (int64_t b = begin; b < end; ++b) {
    if constexpr (kForward) {
      for (int64_t j = 0; j < whole; j += width)
        Advance<kCell>(all, tape, step, state_product, b, j);
      if (rest.count > 0) Advance<kCell>(rest, tape, step, state_product, b, whole);
    } else {
      for (int64_t j = 0; j < whole; j += width)
        BackwardUnits<kCell>(all, tape, adjoints, step, b, j);
      if (rest.count > 0) BackwardUnits<kCell>(rest, tape, adjoints, step, b, whole);
    }
  }
}

// Forward if there is a `state_product`.
void SweepAny(const Tape& tape, const Adjoints& adjoints, const Step& step,
              const void* state_product, int64_t begin, int64_t end) {
  Dispatch(tape, [&]<Cell kCell, typename T>() {
    (state_product != nullptr ? Sweep<kCell, T, true> : Sweep<kCell, T, false>)(tape, adjoints,
                                                                                step, state_product,
                                                                                begin, end);
  });
}

}  // namespace gradgate::rnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgate::rnn::cpu {

HWY_EXPORT(SweepAny);

void Gates(const Tape& tape, const Step& step, const void* state_product, int64_t begin,
           int64_t end) {
  HWY_DYNAMIC_DISPATCH(SweepAny)(tape, {}, step, state_product, begin, end);
}

void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step, int64_t begin,
                   int64_t end) {
  HWY_DYNAMIC_DISPATCH(SweepAny)(tape, adjoints, step, nullptr, begin, end);
}

}  // namespace gradgate::rnn::cpu
#endif
