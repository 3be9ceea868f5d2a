#include "client/text_report.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "client/table.h"
#include "proto/names.h"
#include "proto/selector.h"
#include "proto/text.h"
#include "proto/verdicts.h"

namespace gradgate {
namespace {

bool Mild(v1::Verdict verdict) { return Worse(verdict, v1::VERDICT_PASS) == v1::VERDICT_PASS; }

std::string Indented(std::string_view text, const std::string& margin) {
  text = absl::StripTrailingAsciiWhitespace(text);
  if (text.empty()) return "";
  return absl::StrCat(margin, absl::StrReplaceAll(text, {{"\n", "\n" + margin}}), "\n");
}

std::string CaseName(const v1::Result& result) {
  return Selector::Exactly(result.subject(), result.case_() == "default" ? "" : result.case_());
}

// "float32 cuda eval compiled"; the usual mode and variant go unsaid.
std::string Setting(const v1::Result& result, bool with_mode) {
  std::string text = absl::StrCat(Name(result.dtype()), " ", result.device());
  if (with_mode && result.mode() == v1::MODE_EVAL) text += " eval";
  if (result.variant() > v1::VARIANT_EAGER) absl::StrAppend(&text, " ", Name(result.variant()));
  return text;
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

std::string TimingsText(const v1::Run& run) {
  Table table;
  for (const v1::Result& result : run.results()) {
    if (result.timings().empty()) continue;
    std::vector<std::string>& row = table.emplace_back(5);
    row = {CaseName(result), Setting(result, true), SizesText(result.sizes()), "", "", ""};
    for (const v1::Timing& timing : result.timings()) {
      row.at(2 + timing.phase()) =
          absl::StrFormat("%s +-%.0f%%", SecondsText(timing.median_seconds()),
                          50 * timing.spread_seconds() / timing.median_seconds());
    }
  }
  if (table.empty()) return "";
  std::ranges::sort(table);
  table.insert(table.begin(), {"SUBJECT", "ON", "SIZES", "FORWARD", "BACKWARD", "BOTH"});
  return TableText(table);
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
    groups[{result.subject(), result.dtype(), Setting(result, false)}].Add(result);
  }
  Table table;
  for (const auto& [key, group] : groups) {
    const std::string verdict = Name(group.verdict);
    table.push_back({Mild(group.verdict) ? verdict : absl::AsciiStrToUpper(verdict),
                     std::get<0>(key), std::get<2>(key),
                     absl::StrCat(group.results, group.results == 1 ? " case" : " cases"),
                     group.Remarks()});
  }
  return TableText(table);
}

}  // namespace

bool Noteworthy(const v1::Result& result) {
  // A pass has a message when, say, a known issue has gone.
  return !Mild(result.verdict()) ||
         (result.verdict() == v1::VERDICT_PASS && !result.message().empty());
}

std::string ResultText(const v1::Result& result, bool verbose, const std::string& server) {
  const auto failed =
      std::ranges::find(result.checks(), result.verdict(), &v1::CheckResult::verdict);
  const auto& sizes = failed != result.checks().end() && !failed->sizes().empty() ? failed->sizes()
                                                                                  : result.sizes();
  std::string text =
      Indented(absl::StrCat(absl::AsciiStrToUpper(Name(result.verdict())), "  ", CaseName(result),
                            "  ", Setting(result, true), "  ", SizesText(sizes)),
               "");
  text += Indented(result.message(), "  ");
  if (result.verdict() == v1::VERDICT_KNOWN_ISSUE && !verbose) return Printable(text);
  for (const v1::CheckResult& check : result.checks()) {
    if (verbose || !Mild(check.verdict())) text += CheckText(check, result, verbose);
  }
  text += Indented(result.output(), "  | ");
  if (!Mild(result.verdict())) {
    absl::StrAppend(&text, "  Replay: gradgate replay ", result.id(),
                    server.empty() ? "" : " --server ", server, "\n");
  }
  return Printable(text);
}

std::string TallyText(const v1::Run& run) {
  std::vector<std::string> counts;
  for (int verdict = 1; verdict <= v1::Verdict_MAX; ++verdict) {
    const auto found = run.verdicts().find(Name(static_cast<v1::Verdict>(verdict)));
    if (found != run.verdicts().end())
      counts.push_back(absl::StrCat(found->second, " ", found->first));
  }
  return counts.empty() ? "no results" : absl::StrJoin(counts, ", ");
}

std::string SummaryText(const v1::Run& run) {
  std::string text = GroupsText(run) + TimingsText(run);
  const v1::Options& options = run.spec().options();
  if (options.action() == v1::ACTION_CHECK && options.checks().empty() && !run.results().empty()) {
    text +=
        "Left out: forward-over-forward, and value profiles for the higher orders (--checks "
        "all).\n";
  }
  absl::StrAppend(&text, "Run ", run.id(), " ", Name(run.state()), ": ", TallyText(run));
  if (run.has_finished()) {
    const int64_t micros =
        google::protobuf::util::TimeUtil::DurationToMicroseconds(run.finished() - run.created());
    absl::StrAppend(&text, " in ", SecondsText(static_cast<double>(micros) * 1e-6));
  }
  if (!run.message().empty() && run.message() != Name(run.state())) {
    absl::StrAppend(&text, " (", Printable(run.message()), ")");
  }
  return text + "\n";
}

std::string RunsText(const v1::ListRunsResponse& runs) {
  Table table = {{"RUN", "STARTED", "STATE", "RESULTS", "COMMAND"}};
  for (const v1::Run& run : runs.runs()) {
    table.push_back(
        {run.id(),
         absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(run.created().seconds()),
                          absl::LocalTimeZone()),
         Name(run.state()), TallyText(run),
         absl::StrCat(Name(run.spec().options().action()), " ",
                      absl::StrJoin(run.spec().selectors(), " "))});
  }
  return TableText(table);
}

std::string WorkersText(const v1::ListWorkersResponse& workers) {
  Table table = {{"WORKER", "DEVICES", "SLOTS", "PYTORCH", "LABELS"}};
  for (const v1::Worker& worker : workers.workers()) {
    const std::map<std::string, std::string> labels(worker.labels().begin(), worker.labels().end());
    table.push_back({worker.id(), absl::StrJoin(worker.devices(), ","),
                     absl::StrCat(worker.slots()), worker.torch_build(),
                     absl::StrJoin(labels, " ", absl::PairFormatter("="))});
  }
  return TableText(table);
}

}  // namespace gradgate
