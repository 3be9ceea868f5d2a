#include "engine/checks/shared/distributions.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/numeric/two_samples.h"

namespace gradgate {
namespace {

constexpr uint64_t kPurpose = 1000;
constexpr int kDraws = 48;
// Of each draw, at most about this many elements are kept.
constexpr int64_t kMaxElements = 1 << 14;

struct Moments {
  double mean = 0, deviation = 0;
};

Moments MomentsAt(const std::vector<numeric::Vector>& draws, int64_t position) {
  double sum = 0, squares = 0;
  for (const numeric::Vector& draw : draws) sum += draw[position];
  for (const numeric::Vector& draw : draws) squares += std::pow(draw[position] - sum / kDraws, 2);
  return {sum / kDraws, std::sqrt(squares / kDraws)};
}

}  // namespace

Finding CompareDistributions(Point& point, const Draw& ours, const Draw& theirs,
                             const std::string& name) {
  std::vector<numeric::Vector> first, second;
  int64_t stride = 1;
  for (int n = 0; n < 2 * kDraws; ++n) {
    const numeric::Vector all = (n < kDraws ? ours : theirs)(n + 1);
    stride = (all.size() / kMaxElements) | 1;
    (n < kDraws ? first : second)
        .push_back(numeric::Vector::Generate(all.size() / stride,
                                             [&](int64_t j) { return all[j * stride]; }));
  }
  Evaluator& subject = point.subject();
  numeric::Random random = point.RandomFor(kPurpose);
  // An element that is not random may differ by its rounding, and cancellation magnifies that.
  const double floor = std::sqrt(std::max(subject.SiteFor({}).epsilon(), numeric::kFloat32Epsilon));
  const std::optional<int64_t> worst = numeric::CompareSamples(first, second, floor, random);
  if (!worst) {
    return {.verdict = v1::VERDICT_PASS,
            .left_out = {
                {"single random values",
                 absl::StrCat("they are not ", name, ", so only their distribution is compared")}}};
  }
  const numeric::Blocks& outputs = subject.signature().results();
  const int64_t position = *worst * stride, gradient = position - TotalSize(outputs);
  const std::string element =
      gradient < 0
          ? ElementText(BlockAt(outputs, position), position)
          : "the gradient of " + ElementText(BlockAt(subject.inputs(), gradient), gradient);
  const Moments actual = MomentsAt(first, *worst), expected = MomentsAt(second, *worst);
  return Finding::Fail(absl::StrFormat(
      "the results are not distributed as %s are: over %d draws, %s is %.4g ± %.2g against %.4g ± "
      "%.2g",
      name, kDraws, element, actual.mean, actual.deviation, expected.mean, expected.deviation));
}

}  // namespace gradgate
