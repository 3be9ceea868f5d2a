#include "client/text_report.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/describe.h"
#include "proto/names.h"
#include "proto/steps.h"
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
    table.push_back({Mild(group.verdict) ? verdict : absl::AsciiStrToUpper(verdict),
                     std::get<0>(key), std::get<2>(key),
                     absl::StrCat(group.results, group.results == 1 ? " case" : " cases"),
                     group.Remarks()});
  }
  return TableText(table);
}

std::string CommandText(const v1::Run& run) {
  const v1::RunSpec& spec = run.spec();
  if (!run.schedule().empty()) return "schedule " + run.schedule();
  if (!spec.results_of().empty())
    return absl::StrCat("compare ", spec.baseline(), " ", spec.results_of());
  if (!spec.suite().empty()) return "run " + spec.suite();
  return absl::StrCat(Name(spec.options().action()), " ", absl::StrJoin(spec.selectors(), " "));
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
                            "  ", SettingText(result), "  ", SizesText(sizes)),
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
  Table table = {{"RUN", "STARTED", "STATE", "RESULTS", "COMMAND", "LABELS"}};
  for (const v1::Run& run : runs.runs()) {
    table.push_back({run.id(), TimeText(run.created()), Name(run.state()), TallyText(run),
                     CommandText(run), LabelsText(run.labels())});
  }
  return TableText(table);
}

std::string WorkersText(const v1::ListWorkersResponse& workers) {
  Table table = {{"WORKER", "DEVICES", "SLOTS", "PYTORCH", "LABELS"}};
  for (const v1::Worker& worker : workers.workers()) {
    table.push_back({worker.id(), absl::StrJoin(worker.devices(), ","),
                     absl::StrCat(worker.slots()), worker.torch_build(),
                     LabelsText(worker.labels())});
  }
  return TableText(table);
}

}  // namespace gradgate
