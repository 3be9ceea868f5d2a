#include "engine/timing/value_changes.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "engine/evaluation/flat.h"

namespace gradgate::timing {
namespace {

// The most by which an element that is not free shrinks, unless its type is too coarse for that.
constexpr double kSmallChange = 0x1p-10;
constexpr double kLeastChangeInEpsilons = 4;

double Fraction(numeric::Random& random) {
  double fraction = 0;
  random.FillUniform(&fraction, 1);
  return fraction;
}

double Shrinking(Dtype dtype, numeric::Random& random) {
  return 1 - Fraction(random) *
                 std::max(kSmallChange, kLeastChangeInEpsilons * FormatOf(dtype).epsilon);
}

// Takes `steps` roundings off a floating-point number of any width, whose bits rise with its size.
uint64_t Lowered(uint64_t bits, int64_t bytes, uint64_t steps) {
  const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
  return bits - std::min(steps, bits & ~sign);
}

}  // namespace

void ValueChanges::Write::Apply() const {
  if (bytes == 8) std::memcpy(address, &bits, 8);
  if (bytes == 4) std::memcpy(address, &bits, 4);
  if (bytes == 2) std::memcpy(address, &bits, 2);
}

ValueChanges::~ValueChanges() {
  for (const auto& [key, target] : targets_) {
    for (const Write& original : target.originals) original.Apply();
  }
}

const ValueChanges::Target& ValueChanges::TargetOf(const Tensor& tensor) {
  const auto [found, fresh] = targets_.try_emplace(tensor.get());
  Target& target = found->second;
  if (!fresh) return target;
  target = {.tensor = tensor, .part = RealType(tensor.dtype())};
  const int64_t count = ElementCount(tensor.sizes()), item = tensor.Attr("itemsize").AsInt();
  if (count == 0 || !tensor.device().is_cpu()) return target;
  const int64_t last = tensor.is_contiguous() ? count - 1 : 0;
  for (const int64_t index : std::set<int64_t>{0, last / 2, last}) {
    Write original{static_cast<char*>(tensor.data()) + index * item, 0,
                   tensor.is_complex() ? item / 2 : item};
    std::memcpy(&original.bits, original.address, original.bytes);
    target.originals.push_back(original);
  }
  return target;
}

void ValueChanges::Add(const Tensor& tensor, bool free) {
  const Target& target = TargetOf(tensor);
  const double epsilon = FormatOf(target.part).epsilon;
  for (Write write : target.originals) {
    const double share = free ? Fraction(random_) / 2 : 1 - Shrinking(target.part, random_);
    write.bits = Lowered(write.bits, write.bytes, static_cast<uint64_t>(share / epsilon));
    writes_.push_back(write);
  }
  ends_.back() = writes_.size();
}

Tensor Varied(const Tensor& tensor, bool free, numeric::Random& random) {
  const double factor = free ? 1 - Fraction(random) / 2 : Shrinking(tensor.dtype(), random);
  return tensor.detach() * factor;
}

}  // namespace gradgate::timing
