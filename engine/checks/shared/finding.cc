#include "engine/checks/shared/finding.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/verdicts.h"

namespace gradgate {

Finding Finding::Pass(double resolution, double error) {
  return {.verdict = v1::VERDICT_PASS, .resolution = resolution, .error = error};
}

Finding Finding::Fail(std::string message) { return {v1::VERDICT_FAIL, std::move(message)}; }
Finding Finding::Skip(std::string reason) { return {v1::VERDICT_SKIPPED, std::move(reason)}; }
Finding Finding::Inconclusive(std::string reason) {
  return {v1::VERDICT_INCONCLUSIVE, std::move(reason)};
}

Finding Combine(Finding a, Finding b) {
  if (a.passed() && b.passed()) {
    a.resolution = std::max(a.resolution, b.resolution);
    a.error = std::max(a.error, b.error);
    if (a.message.empty()) a.message = std::move(b.message);
  }
  a.left_out.append_range(b.left_out);
  b.left_out = a.left_out;
  return Worse(a.verdict, b.verdict) == a.verdict ? std::move(a) : std::move(b);
}

std::string ElementText(const numeric::Block& block, int64_t position) {
  if (block.shape.empty()) return block.name;
  return absl::StrFormat("%s[%s]", block.name, absl::StrJoin(block.IndexOf(position), ", "));
}

v1::Mismatch::Map MapOf(const numeric::Block& block, const std::vector<numeric::Region>& wrong) {
  v1::Mismatch::Map map;
  map.mutable_shape()->Add(block.shape.begin(), block.shape.end());
  for (const auto& [rows, columns] : wrong) {
    v1::Mismatch::Map::Region& region = *map.add_wrong();
    region.set_row_begin(rows.begin);
    region.set_row_end(rows.end);
    region.set_column_begin(columns.begin);
    region.set_column_end(columns.end);
  }
  return map;
}

std::string NumberText(double value, double difference) {
  const double needed = std::ceil(std::log10(std::abs(value / difference))) + 2;
  return absl::StrFormat(
      "%.*g", std::isfinite(needed) ? static_cast<int>(std::clamp(needed, 4.0, 16.0)) : 4,
      std::isnan(value) ? std::abs(value) : value);
}

}  // namespace gradgate
