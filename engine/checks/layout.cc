// layout: equal values give equal results, however the inputs and upstream gradients lie in memory.
// A forward may refuse a layout. A backward may not, since users cannot choose what it gets.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/comparison.h"
#include "engine/checks/shared/layouts.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 700;
// Inputs are varied one at a time too, up to this many: a kernel may assume that two have the same
// strides.
constexpr size_t kMaxSingleInputs = 4;
// Up to this relative error, the order of summing equal rows can explain a difference.
constexpr double kSlightError = 0.05;

bool Repeats(const Array& array) { return std::ranges::count(array.strides(), 0) > 0; }

class LayoutCheck {
 public:
  explicit LayoutCheck(Point& point)
      : point_(point),
        subject_(point.subject()),
        random_(point.RandomFor(kPurpose)),
        sample_(Comparison::SampleAt(point, numeric::Direction::kReverse, random_)),
        plain_(point, subject_, sample_, random_.Next()) {}

  Finding Run() {
    Finding result = Finding::Pass();
    for (const Layout& layout : kLayouts) {
      for (const std::vector<size_t>& inputs : InputSets(layout)) {
        Finding finding = Try(layout, inputs);
        if (!finding.failed()) continue;
        if (!point_.options().is_known(finding)) return finding;
        result = Combine(result, finding);
      }
    }
    return result;
  }

 private:
  // No input, then some alone, and then all that the layout may be applied to.
  std::vector<std::vector<size_t>> InputSets(const Layout& layout) const {
    const std::vector<Input>& inputs = subject_.instance().inputs;
    std::vector<size_t> free;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool own = inputs[i].origin == Input::Origin::kParameter ||
                       inputs[i].origin == Input::Origin::kBuffer;
      if (!inputs[i].pinned && (!own || layout.for_parameters) && inputs[i].value->dense())
        free.push_back(i);
    }
    std::vector<std::vector<size_t>> sets(1);
    for (size_t n = 0; free.size() > 1 && n < std::min(free.size(), kMaxSingleInputs); ++n)
      sets.push_back({free[n]});
    if (!free.empty()) sets.push_back(free);
    return sets;
  }

  // Lays out these inputs or, with none, the upstream gradients.
  Finding Try(const Layout& layout, const std::vector<size_t>& inputs) {
    Arrays values = subject_.signature().Values(sample_.x);
    Arrays cotangents = subject_.signature().Cotangents(sample_.w);
    bool changed = false, repeated = false;
    const auto lay_out = [&](ArrayPtr& tensor, bool may_repeat) {
      if (!tensor || tensor->numel() == 0) return;
      const ArrayPtr laid = layout.apply(tensor);
      if (!laid || (Repeats(*laid) && !may_repeat)) return;
      changed |= layout.offset || laid->strides() != tensor->strides();
      repeated |= Repeats(*laid);
      tensor = laid;
    };
    for (const size_t i : inputs) {
      const Input& input = subject_.instance().inputs[i];
      lay_out(values[i], input.differentiable && input.origin == Input::Origin::kDrawn);
    }
    for (size_t k = 0; inputs.empty() && k < cotangents.size(); ++k) lay_out(cotangents[k], true);
    if (!changed) return {};

    const std::string when = absl::StrCat(
        "when ",
        inputs.empty()      ? "the upstream gradient"
        : inputs.size() > 1 ? "every input"
                            : absl::StrCat("`", subject_.instance().inputs[inputs[0]].name, "`"),
        " is ", layout.name);
    try {
      std::optional<Comparison> other_values;
      if (repeated)
        other_values.emplace(point_, subject_, SampleOf(values, cotangents), random_.Next());
      Finding finding =
          Compare(other_values ? *other_values : plain_, std::move(values), cotangents, when);
      return repeated && !inputs.empty() && OrderExplains(finding) ? Finding() : finding;
    } catch (const Raised&) {
      return {};
    }
  }

  // Equal rows have no variance, and a norm then magnifies the order of summing. A kernel that
  // ignores their strides reads NaN, and so still fails.
  bool OrderExplains(const Finding& finding) const {
    if (!finding.mismatch || !std::isfinite(finding.mismatch->actual())) return false;
    // Equal terms all round the same way, so a sum's error grows as their number, not as its root.
    const bool sums_narrowly = RealType(subject_.signature().narrowest_input()) == Dtype::kFloat32;
    const double growth =
        sums_narrowly ? std::sqrt(static_cast<double>(subject_.signature().elements())) / 4 : 1;
    const v1::Mismatch& worst = *finding.mismatch;
    return finding.error < kSlightError ||
           std::abs(worst.actual() - worst.expected()) < growth * worst.bar();
  }

  Finding Compare(Comparison& comparison, Arrays values, const Arrays& cotangents,
                  const std::string& when) {
    const Call call = subject_.caller().Forward(std::move(values));
    const std::string otherwise = "when contiguous";
    Finding outputs =
        comparison.Compare(comparison.Join(call.outputs, {}), Part::kOutputs, when, otherwise);
    // Random numbers are drawn in the order of memory.
    if (outputs.failed()) return subject_.facts().random ? Finding() : outputs;
    try {
      return comparison.Compare(
          comparison.Join(call.outputs, subject_.caller().PullBack(call, cotangents)),
          Part::kDerivatives, when, otherwise);
    } catch (const DerivativeRaised& error) {
      return Finding::Fail(absl::StrCat("backward raises ", when, ": ", error.what()));
    }
  }

  Comparison::Sample SampleOf(const Arrays& values, const Arrays& cotangents) const {
    const Signature& signature = subject_.signature();
    return {signature.FlattenX(signature.Varied(values)), sample_.direction,
            signature.FlattenY(cotangents)};
  }

  Point& point_;
  Evaluator& subject_;
  numeric::Random random_;
  const Comparison::Sample sample_;
  Comparison plain_;
};

}  // namespace

Finding CheckLayout(Point& point) { return LayoutCheck(point).Run(); }

}  // namespace gradgate
