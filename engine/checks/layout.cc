// layout: equal values give equal results, however the inputs and upstream gradients lie in memory.
// A forward may refuse a layout. A backward may not, since users cannot choose what it gets.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/comparison.h"
#include "engine/checks/shared/distributions.h"
#include "engine/checks/shared/layouts.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 700;
// Inputs are varied one at a time too, up to this many: a kernel may assume that two have the same
// strides.
constexpr size_t kMaxSingleInputs = 4;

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
    std::vector<std::string> layouts;
    for (const Layout& layout : kLayouts) {
      bool compared = false;
      for (const std::vector<size_t>& inputs : InputSets(layout)) {
        Finding finding = Try(layout, inputs);
        compared |= finding.passed();
        result.left_out.append_range(std::exchange(finding.left_out, {}));
        if (!finding.failed()) continue;
        if (!point_.options().is_known(finding)) return finding;
        result = Combine(result, finding);
      }
      if (compared) layouts.emplace_back(layout.name);
    }
    result.layouts = std::move(layouts);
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

  struct LaidOut {
    Arrays values, cotangents;
    bool changed = false, repeated = false;
  };

  // Lays out these inputs or, with none, the upstream gradients.
  LaidOut LayOut(const Layout& layout, const std::vector<size_t>& inputs) const {
    LaidOut call{subject_.signature().Values(sample_.x),
                 subject_.signature().Cotangents(sample_.w)};
    const auto lay_out = [&](ArrayPtr& tensor, bool may_repeat) {
      if (!tensor || tensor->numel() == 0) return;
      const ArrayPtr laid = layout.apply(tensor);
      if (!laid || (Repeats(*laid) && !may_repeat)) return;
      call.changed |= layout.offset || laid->strides() != tensor->strides();
      call.repeated |= Repeats(*laid);
      tensor = laid;
    };
    for (const size_t i : inputs) {
      const Input& input = subject_.instance().inputs[i];
      lay_out(call.values[i], input.differentiable && input.origin == Input::Origin::kDrawn);
    }
    for (size_t k = 0; inputs.empty() && k < call.cotangents.size(); ++k)
      lay_out(call.cotangents[k], true);
    return call;
  }

  Finding Try(const Layout& layout, const std::vector<size_t>& inputs) {
    auto [values, cotangents, changed, repeated] = LayOut(layout, inputs);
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
      Comparison& comparison = other_values ? *other_values : plain_;
      Finding finding = Compare(comparison, std::move(values), cotangents, when);
      if (repeated && !inputs.empty() && OrderExplains(finding)) return Finding::Pass();
      if (!subject_.facts().random || inputs.empty() || !finding.mismatch ||
          !finding.mismatch->input().empty()) {
        return finding;
      }
      // Random numbers are drawn in the order of memory.
      const auto contiguous = [&](uint64_t draws) {
        return Observe(subject_.signature().Values(comparison.sample().x), draws);
      };
      const auto laid = [&](uint64_t draws) {
        return Observe(LayOut(layout, inputs).values, draws);
      };
      Finding random = CompareDistributions(point_, laid, contiguous, "those of contiguous inputs");
      if (random.failed()) absl::StrAppend(&random.message, "\nThis happens ", when, ".");
      return random.failed() ? random : Finding::Pass();
    } catch (const Raised& error) {
      return {.left_out = {{absl::StrCat("inputs that are ", layout.name),
                            absl::StrCat("refused: ", StripTraceback(error.what()))}}};
    }
  }

  numeric::Vector Observe(Arrays values, uint64_t draws) {
    Call call = subject_.caller().Prepare(std::move(values));
    subject_.caller().Complete(call, draws);
    const Arrays gradients =
        subject_.caller().PullBack(call, subject_.signature().Cotangents(sample_.w));
    return plain_.Join(call.outputs, gradients);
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
    return std::abs(worst.actual() - worst.expected()) < growth * worst.bar();
  }

  Finding Compare(Comparison& comparison, Arrays values, const Arrays& cotangents,
                  const std::string& when) {
    const Call call = subject_.caller().Forward(std::move(values));
    const std::string otherwise = "when contiguous";
    Finding outputs =
        comparison.Compare(comparison.Join(call.outputs, {}), Part::kOutputs, when, otherwise);
    if (outputs.failed()) return outputs;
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
