#include "report/coverage.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/outcome.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "report/phrases.h"

namespace gradgate {
namespace {

constexpr int kTensorsNamed = 4;

std::string FirstLine(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string NamesText(const google::protobuf::RepeatedPtrField<std::string>& names) {
  const int named = std::min(names.size(), kTensorsNamed);
  return absl::StrCat(
      absl::StrJoin(names.begin(), names.begin() + named, ", "),
      named < names.size() ? absl::StrCat(" and ", names.size() - named, " more") : "");
}

std::string RangeText(const v1::Coverage::Range& range) {
  if (range.least() == range.most()) return absl::StrCat(range.name(), "=", range.least());
  return absl::StrCat(range.name(), " ", range.least(), " to ", range.most());
}

// The results of one subject in one dtype, device and variant.
struct Group {
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  int results = 0;
  double resolution = 0;
  std::string skip_reason;
  std::set<int> judged, skipped;
  // The most that any one result had.
  int gradients = 0, profiles = 0, layouts = 0;
  std::map<std::string, v1::Coverage::Range> sizes;
  bool covered = false;

  void Add(const v1::Result& result) {
    verdict = Worse(verdict, result.verdict());
    ++results;
    if (result.verdict() == v1::VERDICT_SKIPPED) skip_reason = result.message();
    for (const v1::CheckResult& check : result.checks()) {
      (check.verdict() == v1::VERDICT_SKIPPED ? skipped : judged).insert(check.kind());
      if (check.kind() == v1::CHECK_GRADIENT) resolution = std::max(resolution, check.resolution());
    }
    const v1::Coverage& coverage = result.coverage();
    covered |= result.has_coverage();
    gradients = std::max(gradients, coverage.inputs_size());
    profiles = std::max(profiles, coverage.profiles_size());
    layouts = std::max(layouts, coverage.layouts_size());
    for (const v1::Coverage::Range& range : coverage.sizes()) {
      v1::Coverage::Range& all = sizes.try_emplace(range.name(), range).first->second;
      all.set_least(std::min(all.least(), range.least()));
      all.set_most(std::max(all.most(), range.most()));
    }
  }

  std::string Remarks() const {
    if (verdict == v1::VERDICT_SKIPPED) return FirstLine(skip_reason);
    if (verdict != v1::VERDICT_PASS) return "";
    std::vector<std::string> remarks;
    if (resolution > 0) remarks.push_back(absl::StrFormat("resolution %.0e", resolution));
    if (gradients > 0) remarks.push_back(CountText(gradients, "gradient"));
    for (const auto& [name, range] : sizes) remarks.push_back(RangeText(range));
    if (profiles > 0) remarks.push_back(CountText(profiles, "profile"));
    if (layouts > 0) remarks.push_back(CountText(layouts, "layout"));
    for (const int check : skipped) {
      if (!judged.contains(check)) remarks.push_back("no " + Name(static_cast<v1::Check>(check)));
    }
    return absl::StrJoin(remarks, ", ");
  }
};

using Groups = std::map<std::tuple<std::string, int, std::string>, Group>;

Groups GroupsOf(const v1::Run& run, bool with_timings) {
  Groups groups;
  for (const v1::Result& result : run.results()) {
    if (with_timings || result.timings().empty())
      groups[{result.subject(), result.dtype(), SettingText(result, false)}].Add(result);
  }
  return groups;
}

}  // namespace

std::string CoveredText(const v1::Coverage& coverage) {
  std::vector<std::string> parts;
  if (!coverage.inputs().empty()) parts.push_back("gradients of " + NamesText(coverage.inputs()));
  if (!coverage.outputs().empty()) parts.push_back("values of " + NamesText(coverage.outputs()));
  for (const v1::Coverage::Range& range : coverage.sizes()) parts.push_back(RangeText(range));
  if (!coverage.profiles().empty())
    parts.push_back(CountText(coverage.profiles_size(), "value profile"));
  if (!coverage.layouts().empty()) parts.push_back(CountText(coverage.layouts_size(), "layout"));
  return OneLine(absl::StrJoin(parts, "; "));
}

std::string CoverageText(const v1::Result& result) {
  const v1::Coverage& coverage = result.coverage();
  std::string text = CoveredText(coverage);
  if (!text.empty()) text = absl::StrCat("Covered: ", text, "\n");
  for (const v1::Coverage::Omission& omission : coverage.left_out())
    absl::StrAppend(&text, "Left out: ", OneLine(omission.what()), ": ", FirstLine(omission.why()),
                    "\n");
  std::vector<std::string> skipped;
  for (const v1::CheckResult& check : result.checks()) {
    if (check.verdict() == v1::VERDICT_SKIPPED) skipped.push_back(Name(check.kind()));
  }
  if (!text.empty() && !skipped.empty())
    absl::StrAppend(&text, "Skipped: ", absl::StrJoin(skipped, ", "), "\n");
  return text;
}

Table SubjectsTable(const v1::Run& run) {
  Table table;
  for (const auto& [key, group] : GroupsOf(run, false)) {
    const std::string verdict = Name(group.verdict);
    table.push_back({PassedOrSkipped(group.verdict) ? verdict : absl::AsciiStrToUpper(verdict),
                     std::get<0>(key), std::get<2>(key), CountText(group.results, "case"),
                     group.Remarks()});
  }
  return table;
}

Table CoverageTable(const v1::Run& run) {
  Table table;
  for (const auto& [key, group] : GroupsOf(run, true)) {
    if (group.covered && group.verdict == v1::VERDICT_PASS)
      table.push_back({std::get<0>(key), std::get<2>(key), group.Remarks()});
  }
  return WithHeadings({"SUBJECT", "ON", "COVERED"}, std::move(table));
}

Table LeftOutTable(const v1::Run& run) {
  // By case and what was left out: the first reason, and the dtypes.
  std::map<std::pair<std::string, std::string>, std::pair<std::string, std::set<v1::Dtype>>> found;
  for (const v1::Result& result : run.results()) {
    if (Wrong(result.verdict())) continue;
    for (const v1::Coverage::Omission& omission : result.coverage().left_out()) {
      auto& [why, dtypes] = found[{CaseName(result), omission.what()}];
      if (why.empty()) why = FirstLine(omission.why());
      dtypes.insert(result.dtype());
    }
  }
  Table table;
  for (const auto& [key, entry] : found) {
    const auto name = [](std::string* text, v1::Dtype dtype) { *text += Name(dtype); };
    table.push_back({key.second, key.first, absl::StrJoin(entry.second, " ", name), entry.first});
  }
  return WithHeadings({"LEFT OUT", "SUBJECT", "IN", "WHY"}, std::move(table));
}

}  // namespace gradgate
