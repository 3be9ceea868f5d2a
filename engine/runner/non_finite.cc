#include "engine/runner/non_finite.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/checks/shared/finding.h"
#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

std::string Describe(const numeric::Vector& values, const numeric::Blocks& blocks,
                     bool (*odd)(double)) {
  const double* first = std::ranges::find_if(values, odd);
  if (first == values.end()) return "";
  const int64_t position = first - values.begin();
  const numeric::Block& block = BlockAt(blocks, position);
  const auto in_block = std::count_if(values.begin() + position, values.begin() + block.end, odd);
  const auto later = std::count_if(values.begin() + block.end, values.end(), odd);
  return absl::StrFormat("%d of the %d elements of %s, from %s on%s", in_block, block.size(),
                         block.name, ElementText(block, position),
                         later > 0 ? absl::StrCat(", and ", later, " in later outputs") : "");
}

}  // namespace

NonFinite FindNonFinite(Evaluator& subject) {
  const Signature& signature = subject.signature();
  const auto inexact =
      std::ranges::count_if(signature.result_types(), IsInexact, &ArrayType::dtype);
  const bool whole = inexact == std::ssize(signature.tracked());
  const numeric::Blocks& blocks = whole ? signature.y_blocks() : signature.results();
  numeric::Vector values = subject.y();
  if (!whole) {
    Arrays outputs = subject.Forward(subject.x()).outputs;
    // The checks report that.
    if (!signature.SameShapes(outputs)) return {};
    values = Flatten(subject.framework(), std::move(outputs), blocks);
  }
  if (Measure(values, values.all()).non_finite == 0) return {};
  return {Describe(values, blocks, [](double value) { return std::isnan(value); }),
          Describe(values, blocks, [](double value) { return std::isinf(value); })};
}

}  // namespace gradgate
