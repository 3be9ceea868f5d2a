#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/outcome.h"
#include "common/text.h"
#include "report/coverage.h"
#include "report/formats.h"
#include "report/phrases.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

// XML cannot hold control characters, U+FFFE or U+FFFF in any form.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\uFFFE", "?"},
                                               {"\uFFFF", "?"}});
}

class TestCases {
 public:
  // `element` is failure, error, skipped, or empty for a pass.
  void Add(std::string_view group, std::string_view name, double seconds,
           const std::string& element, std::string_view message, std::string_view details = "",
           std::string_view output = "") {
    ++total_;
    ++counts_[element];
    seconds_ += seconds;
    absl::StrAppendFormat(&xml_, R"(    <testcase classname="%s" name="%s" time="%.6f")",
                          Escaped(group), Escaped(name), seconds);
    std::string body;
    if (!element.empty()) {
      body = absl::StrFormat("<%s message=\"%s\">%s</%s>", element, Escaped(message),
                             Escaped(details), element);
    }
    if (!output.empty()) absl::StrAppend(&body, "<system-out>", Escaped(output), "</system-out>");
    xml_ += body.empty() ? "/>\n" : absl::StrCat(">", body, "</testcase>\n");
  }

  bool HasFailureOrError() { return counts_["failure"] + counts_["error"] > 0; }

  std::string Xml(const v1::Run& run) {
    std::map<std::string, std::string> labels(run.labels().begin(), run.labels().end());
    labels["run"] = run.id();
    std::string properties;
    for (const auto& [name, value] : labels) {
      absl::StrAppendFormat(&properties, "      <property name=\"%s\" value=\"%s\"/>\n",
                            Escaped(name), Escaped(value));
    }
    return absl::StrFormat(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"gradgate\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" "
        "time=\"%.3f\">\n"
        "    <properties>\n%s    </properties>\n%s  </testsuite>\n</testsuites>\n",
        total_, counts_["failure"], counts_["error"], counts_["skipped"], seconds_, properties,
        xml_);
  }

 private:
  std::string xml_;
  std::map<std::string, int> counts_;
  int total_ = 0;
  double seconds_ = 0;
};

const char* ElementFor(v1::Verdict verdict) {
  if (verdict == v1::VERDICT_PASS) return "";
  if (verdict == v1::VERDICT_SKIPPED || verdict == v1::VERDICT_KNOWN_ISSUE) return "skipped";
  return Wrong(verdict) ? "failure" : "error";
}

const char* ElementFor(const v1::Comparison& comparison) {
  if (comparison.muted() || comparison.change() == v1::CHANGE_NO_BASELINE) return "skipped";
  if (comparison.change() == v1::CHANGE_SLOWER) return "failure";
  return comparison.change() == v1::CHANGE_INCONCLUSIVE ? "error" : "";
}

template <typename Of>
std::string TestName(const Of& of, std::string_view what) {
  return absl::StrCat(what, " ", of.case_(), " ", FullSettingText(of));
}

}  // namespace

std::string JunitXml(const v1::Run& run) {
  TestCases cases;
  for (const v1::Result& result : run.results()) {
    cases.Add(result.subject(), TestName(result, Name(result.action())), result.seconds(),
              result.lost() ? "error" : ElementFor(result.verdict()), Name(result.verdict()),
              ResultText(result, false, ""), CoverageText(result));
  }
  for (const v1::Comparison& one : run.comparisons()) {
    cases.Add(one.subject(), TestName(one, "compare " + Name(one.phase())), 0, ElementFor(one),
              absl::StrCat(ChangeText(one), " ", RatioText(one)),
              absl::StrCat("baseline: ", one.baseline(), "\n", one.message()));
  }
  // A run that was cancelled or checked nothing must not appear to have passed.
  if (OutcomeOf(run) != Outcome::kOk && !cases.HasFailureOrError()) {
    cases.Add("gradgate", "run", 0, "error", absl::StrCat(Name(run.state()), ": ", TallyText(run)),
              run.message());
  }
  return cases.Xml(run);
}

}  // namespace gradgate
