// The pages of one run and of its results, and the report that holds them all.
#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/steps.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "report/coverage.h"
#include "report/html/failure_charts.h"
#include "report/html/parts.h"
#include "report/html/render.h"
#include "report/html/views.h"
#include "report/phrases.h"

namespace gradgate::html {
namespace {

// These keep a page short and a report quick to load.
constexpr size_t kFindingsListed = 8;
constexpr size_t kResultsInReport = 500;

bool MoreSevere(v1::Verdict a, v1::Verdict b) { return Worse(b, a) != b; }

// The noteworthy results, the most severe first.
std::vector<const v1::Result*> Findings(const v1::Run& run) {
  std::vector<const v1::Result*> findings;
  for (const v1::Result& result : run.results()) {
    if (Noteworthy(result)) findings.push_back(&result);
  }
  std::ranges::stable_sort(findings, MoreSevere, &v1::Result::verdict);
  return findings;
}

// Numbers values in the order in which they first appear.
template <typename Key>
struct Numbering {
  int Of(const Key& key) {
    const auto [entry, fresh] = numbers.try_emplace(key, keys.size());
    if (fresh) keys.push_back(key);
    return entry->second;
  }

  absl::flat_hash_map<Key, int> numbers;
  std::vector<Key> keys;
};

// Distinguishes a result from the others of its subject, dtype and device.
std::string CaseText(const v1::RunSpec& spec, const v1::Result& result) {
  std::string text = result.case_();
  if (result.mode() == v1::MODE_EVAL) text += " eval";
  if (result.variant() > v1::VARIANT_EAGER) absl::StrAppend(&text, " ", Name(result.variant()));
  if (result.action() == v1::ACTION_BENCH) text += " timed";
  const auto& chosen = StepOf(spec, result.step()).options().sizes();
  if (!chosen.empty()) absl::StrAppend(&text, " ", SizesText(chosen));
  return text;
}

// What script.js draws the grid from: four numbers for each result, in the order of their ids.
std::string GridJson(const v1::Run& run, const Links& links) {
  std::vector<v1::Verdict> verdicts;
  for (int value = 0; value <= v1::Verdict_MAX; ++value)
    verdicts.push_back(static_cast<v1::Verdict>(value));
  std::ranges::sort(verdicts, MoreSevere);
  Numbering<std::string> subjects, cases;
  Numbering<std::pair<v1::Dtype, std::string>> columns;
  std::vector<int64_t> results;
  for (const v1::Result& result : run.results()) {
    results.insert(results.end(),
                   {subjects.Of(result.subject()), cases.Of(CaseText(run.spec(), result)),
                    columns.Of({result.dtype(), result.device()}),
                    std::ranges::find(verdicts, result.verdict()) - verdicts.begin()});
  }
  json data = {
      {"subjects", subjects.keys}, {"cases", cases.keys},
      {"columns", json::array()},  {"results", results},
      {"run", run.id()},           {"reported", links.in_report() ? json(links.results) : json()}};
  for (const v1::Verdict verdict : verdicts) data["verdicts"].push_back(Name(verdict));
  for (const auto& [dtype, device] : columns.keys) {
    data["columns"].push_back({{"dtype", Name(dtype)}, {"device", device}, {"order", dtype}});
  }
  return data.dump();
}

json FindingData(const v1::Result& result, const Links& links) {
  const v1::CheckResult* check = DecidingCheck(result);
  const std::string& message =
      result.message().empty() && check != nullptr ? check->message() : result.message();
  return {{"verdict", Name(result.verdict())},
          {"name", CaseName(result)},
          {"setting", absl::StrCat(SettingText(result), " ", FailingSizesText(result))},
          {"message", Printable(message)},
          {"link", OrNull(links.Result(result.id()))}};
}

// The comparisons and the timings of `run`, with links to their history.
void AddTimingTables(const v1::Run& run, const Links& links, json& tables) {
  const ColumnLinks column_links = {
      {"SUBJECT", [&](const std::string& name) { return links.History(name, run.schedule()); }}};
  tables.push_back(TableData("Comparisons", ComparisonsTable(run, false), column_links));
  tables.push_back(TableData("Timings", TimingsTable(run), column_links));
}

std::string SmallText(double value) { return value != 0 ? absl::StrFormat("%.1e", value) : ""; }

Table ChecksTable(const v1::Result& result) {
  Table table = {
      {"VERDICT", "CHECK", "ERROR", "RESOLUTION", "POINTS JUDGED", "CALLS", "TIME", "NOTE"}};
  for (const v1::CheckResult& check : result.checks()) {
    table.push_back({Name(check.verdict()), Name(check.kind()), SmallText(check.error()),
                     SmallText(check.resolution()),
                     absl::StrCat(check.probes() - check.unjudged_probes(), " of ", check.probes()),
                     absl::StrCat(check.forward_calls() + check.backward_calls()),
                     SecondsText(check.seconds()),
                     PassedOrSkipped(check.verdict()) ? check.message() : ""});
  }
  return table;
}

std::string ElementText(const std::string& tensor,
                        const google::protobuf::RepeatedField<int64_t>& index) {
  return index.empty() ? tensor : absl::StrCat(tensor, "[", absl::StrJoin(index, ", "), "]");
}

json EvidenceData(const v1::CheckResult& check) {
  const v1::Mismatch& mismatch = check.mismatch();
  std::vector<Fact> facts;
  if (check.has_mismatch()) {
    facts = {{"Input", ElementText(mismatch.input(), mismatch.input_index())},
             {"Output", ElementText(mismatch.output(), mismatch.output_index())},
             {"Computed",
              std::isnan(mismatch.actual()) ? "nan" : absl::StrFormat("%.10g", mismatch.actual())},
             {"Expected", absl::StrFormat("%.10g ± %.2g", mismatch.expected(), mismatch.bar())}};
  }
  facts.push_back({"Sizes", SizesText(check.sizes())});
  facts.push_back({"Values", check.profile()});
  json pictures = json::array();
  for (const Picture& chart : FailureCharts(mismatch)) pictures.push_back(PictureData(chart, {}));
  return {{"check", Name(check.kind())},
          {"pictures", std::move(pictures)},
          {"verdict", Name(check.verdict())},
          {"message", Printable(check.message())},
          {"facts", FactsData(facts)}};
}

}  // namespace

Page RunPage(const v1::Run& run, const Links& links) {
  const bool running = run.state() == v1::STATE_RUNNING;
  const std::string status = StatusText(run);
  const std::vector<const v1::Result*> all = Findings(run);
  json findings = json::array(), tally = json::array(), tables = json::array();
  for (size_t i = 0; i < std::min(all.size(), kFindingsListed); ++i) {
    findings.push_back(FindingData(*all[i], links));
  }
  for (const Tally& part : {VerdictTally(run), ChangeTally(run)}) {
    for (const auto& [name, count] : part) tally.push_back({{"name", name}, {"count", count}});
  }
  tables.push_back(TableData("Changed verdicts", VerdictChangesTable(run)));
  AddTimingTables(run, links, tables);
  const std::string& baseline = run.spec().baseline();
  const json facts = FactsData({{"Run", run.id()},
                                {"Started", TimeText(run.created())},
                                {"Took", running ? "" : ElapsedText(run)},
                                {"Baseline", baseline, links.Run(baseline)},
                                {"Labels", ShortLabelsText(run.labels())}});
  return {absl::StrCat(CommandText(run), " · ", status), "Runs",
          Render("run.html",
                 {{"command", CommandText(run)},
                  {"status", status},
                  {"tone", status.substr(0, status.find(' '))},
                  {"message", OrNull(run.message() == status ? "" : Printable(run.message()))},
                  {"running", running},
                  {"jobs", run.jobs()},
                  {"jobs_done", run.jobs_done()},
                  {"facts", facts},
                  {"tally", std::move(tally)},
                  {"unlisted", all.size() - findings.size()},
                  {"findings", std::move(findings)},
                  {"grid", GridJson(run, links)},
                  {"tables", std::move(tables)}}),
          running && !links.in_report()};
}

Page ResultPage(const v1::Run& run, const v1::Result& result, const Links& links) {
  v1::Run alone;
  alone.set_schedule(run.schedule());
  *alone.add_results() = result;
  for (const v1::Comparison& comparison : run.comparisons()) {
    if (comparison.result() == result.id()) *alone.add_comparisons() = comparison;
  }
  json evidence = json::array(), tables = json::array();
  for (const v1::CheckResult& check : result.checks()) {
    if (!PassedOrSkipped(check.verdict())) evidence.push_back(EvidenceData(check));
  }
  tables.push_back(TableData("Checks", ChecksTable(result)));
  tables.push_back(TableData("Left out", LeftOutTable(alone)));
  AddTimingTables(alone, links, tables);
  const bool changed = result.baseline_verdict() != result.verdict();
  const json facts =
      FactsData({{"Run", run.id(), links.Run(run.id())},
                 {"On", FullSettingText(result)},
                 {"Covered", CoveredText(result.coverage())},
                 {"In the baseline run", changed ? Name(result.baseline_verdict()) : ""},
                 {"Took", result.seconds() > 0 ? SecondsText(result.seconds()) : ""},
                 {"PyTorch", result.torch_build()},
                 {"Worker", result.worker()},
                 {"Hardware", result.timings().empty() ? "" : HardwareText(result.fingerprint())},
                 {"Signal", result.signal()}});
  return {absl::StrCat(CaseName(result), " · ", Name(result.verdict())), "Runs",
          Render("result.html", {{"id", result.id()},
                                 {"name", CaseName(result)},
                                 {"verdict", Name(result.verdict())},
                                 {"facts", facts},
                                 {"replay", ReplayCommand(result, links.server)},
                                 {"message", OrNull(Printable(result.message()))},
                                 {"output", OrNull(Printable(result.output()))},
                                 {"evidence", std::move(evidence)},
                                 {"tables", std::move(tables)}})};
}

std::string Report(const v1::Run& run, const v1::HistoryResponse& history,
                   const std::string& server) {
  std::vector<const v1::Result*> findings = Findings(run);
  findings.resize(std::min(findings.size(), kResultsInReport));
  Links links{.server = server, .report = run.id(), .history = !history.series().empty()};
  for (const v1::Result* result : findings) links.results.insert(result->id());
  Page page = RunPage(run, links);
  for (const v1::Result* result : findings) page.body += ResultPage(run, *result, links).body;
  if (links.history) page.body += HistoryPage({}, history, links).body;
  return Document(page, links);
}

}  // namespace gradgate::html
