#include "report/text_report.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/names.h"
#include "common/text.h"
#include "report/coverage.h"
#include "report/text_table.h"

namespace gradgate {
namespace {

constexpr size_t kOmissionsListed = 12;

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

std::string LeftOutText(const v1::Run& run) {
  Table table = LeftOutTable(run);
  if (table.empty()) return "";
  const size_t hidden = table.size() - std::min(table.size(), kOmissionsListed + 1);
  table.resize(table.size() - hidden);
  return absl::StrCat(
      "\n", TableText(table),
      hidden > 0 ? absl::StrCat("And ", hidden, " more; --verbose shows all.\n") : "");
}

}  // namespace

std::string ResultText(const v1::Result& result, bool verbose, const std::string& server) {
  std::string text = Indented(
      OneLine(absl::StrCat(absl::AsciiStrToUpper(Name(result.verdict())), "  ", CaseName(result),
                           "  ", SettingText(result), "  ", FailingSizesText(result))),
      "");
  text += Indented(result.message(), "  ");
  if (result.verdict() == v1::VERDICT_KNOWN_ISSUE && !verbose) return Printable(text);
  for (const v1::CheckResult& check : result.checks()) {
    if (verbose || !PassedOrSkipped(check.verdict())) text += CheckText(check, result, verbose);
  }
  if (verbose) text += Indented(CoverageText(result), "  ");
  text += Indented(result.output(), "  | ");
  if (!PassedOrSkipped(result.verdict())) {
    absl::StrAppend(&text, "  Replay: ", ReplayCommand(result, server), "\n");
  }
  return Printable(text);
}

std::string SummaryText(const v1::Run& run, bool verbose) {
  std::string text = TableText(SubjectsTable(run));
  if (!verbose) text += LeftOutText(run);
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
    absl::StrAppend(&text, " (", OneLine(run.message()), ")");
  }
  return text + "\n";
}

std::string RunsText(const v1::ListRunsResponse& runs) { return TableText(RunsTable(runs)); }

std::string WorkersText(const v1::ListWorkersResponse& workers) {
  return TableText(WorkersTable(workers));
}

}  // namespace gradgate
