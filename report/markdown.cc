#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/outcome.h"
#include "common/steps.h"
#include "common/text.h"
#include "report/coverage.h"
#include "report/formats.h"
#include "report/phrases.h"
#include "report/tables.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

// These keep the text under GitHub's limit. Each section may exceed its bytes by one entry.
constexpr size_t kSectionBytes = 10'000;
constexpr size_t kCoverageBytes = 3000;
constexpr size_t kCellBytes = 250;
constexpr size_t kDetailBytes = 2500;

std::string Shortened(std::string text, size_t bytes) {
  if (text.size() <= bytes) return text;
  return Tail(text.substr(0, bytes)) + "...";
}

// More backticks than any run of them in `text`.
std::string Fence(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

// In a code span nothing is a link, a mention or HTML. A table still needs its pipes escaped.
std::string Code(const std::string& text) {
  if (text.empty()) return "";
  const std::string plain =
      absl::StrReplaceAll(Shortened(Printable(text), kCellBytes), {{"\n", " "}, {"|", "\\|"}});
  const std::string fence = Fence(plain, 1);
  const char* space = fence.size() > 1 ? " " : "";
  return absl::StrCat(fence, space, plain, space, fence);
}

std::string Section(const char* title, const std::string& opening,
                    const std::vector<std::string>& entries, size_t bytes = kSectionBytes) {
  if (entries.empty()) return "";
  std::string text = absl::StrCat("\n#### ", title, "\n\n", opening);
  size_t shown = 0;
  while (shown < entries.size() && text.size() < bytes) text += entries[shown++];
  if (shown < entries.size()) absl::StrAppend(&text, "\nAnd ", entries.size() - shown, " more.\n");
  return text;
}

std::string TableSection(const char* title, const Table& table, size_t bytes = kSectionBytes) {
  if (table.empty()) return "";
  // A column with no heading is empty.
  const auto columns = static_cast<size_t>(std::ranges::find(table[0], "") - table[0].begin());
  std::string heading = "|", rule = "|";
  for (size_t i = 0; i < columns; ++i) {
    absl::StrAppend(&heading, " ", absl::AsciiStrToLower(table[0][i]), " |");
    rule += " --- |";
  }
  std::vector<std::string> rows(table.size() - 1, "|");
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = 0; i < columns; ++i)
      absl::StrAppend(&rows[row], " ", Code(table[row + 1][i]), " |");
    rows[row] += "\n";
  }
  return Section(title, absl::StrCat(heading, "\n", rule, "\n"), rows, bytes);
}

}  // namespace

std::string Markdown(const v1::Run& run, const std::string& server) {
  static constexpr std::array kHeadlines = {"all well", "wrong results", "refused", "slower",
                                            "no answer"};
  std::string text =
      absl::StrCat("### gradgate: ", kHeadlines.at(static_cast<size_t>(OutcomeOf(run))),
                   "\n\nRun `", run.id(), "` ", Name(run.state()), ": ", TallyText(run), ".\n");
  for (const std::string& line : {run.message(), LabelsText(run.labels())}) {
    if (!line.empty()) absl::StrAppend(&text, "\n", Code(line), "\n");
  }
  std::vector<std::string> findings;
  for (const bool wrong : {true, false}) {
    for (const v1::Result& result : run.results()) {
      if (!Noteworthy(result) || Wrong(result.verdict()) != wrong) continue;
      std::string details = Shortened(ResultText(result, false, server), kDetailBytes);
      absl::StripTrailingAsciiWhitespace(&details);
      const std::string fence = Fence(details, 3);
      findings.push_back(absl::StrCat(fence, "text\n", details, "\n", fence, "\n"));
    }
  }
  return absl::StrCat(text, TableSection("Changed verdicts", VerdictChangesTable(run)),
                      Section("Findings", "", findings),
                      TableSection("Comparisons", ComparisonsTable(run, false)),
                      run.comparisons().empty() ? TableSection("Timings", TimingsTable(run)) : "",
                      TableSection("Coverage", CoverageTable(run), kCoverageBytes),
                      TableSection("Left out", LeftOutTable(run), kCoverageBytes));
}

}  // namespace gradgate
