#include "report/text_report.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/names.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "report/text_table.h"

namespace gradgate {
namespace {

std::string Indented(std::string_view text, const std::string& margin) {
  text = absl::StripTrailingAsciiWhitespace(text);
  if (text.empty()) return "";
  return absl::StrCat(margin, absl::StrReplaceAll(text, {{"\n", "\n" + margin}}), "\n");
}

std::string CheckText(const v1::CheckResult& check, const v1::Result& result, bool verbose) {
  std::string heading = Name(check.kind());
  if (verbose || check.verdict() != result.verdict()) {
    absl::StrAppend(&heading, " (", Name(check.verdict()), ")");
  }
  std::vector<std::string> facts;
  if (!check.message().empty()) facts.push_back(check.message());
  if (check.verdict() == v1::VERDICT_PASS) {
    if (check.resolution() > 0)
      facts.push_back(absl::StrFormat("resolution %.1e", check.resolution()));
    facts.push_back(absl::StrFormat("%d of %d points judged",
                                    check.probes() - check.unjudged_probes(), check.probes()));
  }
  // "gradient of `weight` is wrong" needs no heading.
  const bool headed = heading == Name(check.kind()) && check.message().starts_with(heading + " of");
  return Indented(absl::StrCat(headed ? "" : heading + ": ", absl::StrJoin(facts, "; ")), "  ");
}

// The results of one subject in one dtype, device and variant.
struct Group {
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  int results = 0;
  int unjudged_probes = 0;
  double resolution = 0;
  std::string skip_reason;
  std::set<int> judged, skipped;

  void Add(const v1::Result& result) {
    verdict = Worse(verdict, result.verdict());
    ++results;
    if (result.verdict() == v1::VERDICT_SKIPPED) skip_reason = result.message();
    for (const v1::CheckResult& check : result.checks()) {
      (check.verdict() == v1::VERDICT_SKIPPED ? skipped : judged).insert(check.kind());
      unjudged_probes += check.unjudged_probes();
      if (check.kind() == v1::CHECK_GRADIENT) resolution = std::max(resolution, check.resolution());
    }
  }

  std::string Remarks() const {
    if (verdict == v1::VERDICT_SKIPPED) return skip_reason.substr(0, skip_reason.find('\n'));
    if (verdict != v1::VERDICT_PASS) return "";
    std::vector<std::string> remarks;
    if (resolution > 0) remarks.push_back(absl::StrFormat("resolution %.0e", resolution));
    for (const int check : skipped) {
      if (!judged.contains(check)) remarks.push_back("no " + Name(static_cast<v1::Check>(check)));
    }
    if (unjudged_probes > 0)
      remarks.push_back(absl::StrCat(unjudged_probes, " extra probes unjudged"));
    return absl::StrJoin(remarks, ", ");
  }
};

std::string GroupsText(const v1::Run& run) {
  std::map<std::tuple<std::string, int, std::string>, Group> groups;
  for (const v1::Result& result : run.results()) {
    if (!result.timings().empty()) continue;
    groups[{result.subject(), result.dtype(), SettingText(result, false)}].Add(result);
  }
  Table table;
  for (const auto& [key, group] : groups) {
    const std::string verdict = Name(group.verdict);
    table.push_back({PassedOrSkipped(group.verdict) ? verdict : absl::AsciiStrToUpper(verdict),
                     std::get<0>(key), std::get<2>(key), CountText(group.results, "case"),
                     group.Remarks()});
  }
  return TableText(table);
}

}  // namespace

std::string ResultText(const v1::Result& result, bool verbose, const std::string& server) {
  std::string text =
      Indented(absl::StrCat(absl::AsciiStrToUpper(Name(result.verdict())), "  ", CaseName(result),
                            "  ", SettingText(result), "  ", FailingSizesText(result)),
               "");
  text += Indented(result.message(), "  ");
  if (result.verdict() == v1::VERDICT_KNOWN_ISSUE && !verbose) return Printable(text);
  for (const v1::CheckResult& check : result.checks()) {
    if (verbose || !PassedOrSkipped(check.verdict())) text += CheckText(check, result, verbose);
  }
  text += Indented(result.output(), "  | ");
  if (!PassedOrSkipped(result.verdict())) {
    absl::StrAppend(&text, "  Replay: ", ReplayCommand(result, server), "\n");
  }
  return Printable(text);
}

std::string SummaryText(const v1::Run& run, bool verbose) {
  std::string text = GroupsText(run);
  for (const Table& table :
       {TimingsTable(run), ComparisonsTable(run, verbose), VerdictChangesTable(run)}) {
    if (!table.empty()) absl::StrAppend(&text, text.empty() ? "" : "\n", TableText(table));
  }
  const v1::Options& options = run.spec().options();
  if (options.action() == v1::ACTION_CHECK && options.checks().empty() && !run.results().empty()) {
    text +=
        "Left out: forward-over-forward, and value profiles for the higher orders (--checks "
        "all).\n";
  }
  absl::StrAppend(&text, "Run ", run.id(), " ", Name(run.state()), ": ", TallyText(run));
  if (run.has_finished()) absl::StrAppend(&text, " in ", ElapsedText(run));
  if (!run.message().empty() && run.message() != Name(run.state())) {
    absl::StrAppend(&text, " (", Printable(run.message()), ")");
  }
  return text + "\n";
}

std::string RunsText(const v1::ListRunsResponse& runs) { return TableText(RunsTable(runs)); }

std::string WorkersText(const v1::ListWorkersResponse& workers) {
  return TableText(WorkersTable(workers));
}

}  // namespace gradgate
