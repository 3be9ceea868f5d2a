#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "client/arguments.h"
#include "client/exit_status.h"
#include "client/python_imports.h"
#include "report/text_table.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

int StatusOf(const std::vector<std::string>& verdicts, v1::State state = v1::STATE_FINISHED) {
  v1::Run run;
  run.set_state(state);
  for (const std::string& verdict : verdicts) (*run.mutable_verdicts())[verdict] = 1;
  return ExitStatus(run);
}

TEST(ExitStatus, AWrongResultOutranksNoAnswerAndNothingIsNoPass) {
  EXPECT_EQ(StatusOf({"pass", "skipped", "known_issue"}), 0);
  EXPECT_EQ(StatusOf({"pass", "timeout", "fail"}), 1);
  EXPECT_EQ(StatusOf({"crash"}, v1::STATE_CANCELLED), 1);
  for (const char* verdict : {"inconclusive", "timeout", "error"})
    EXPECT_EQ(StatusOf({"pass", verdict}), 4);
  EXPECT_EQ(StatusOf({"skipped"}), 4);
  EXPECT_EQ(StatusOf({"pass"}, v1::STATE_CANCELLED), 4);
}

TEST(Arguments, MustBeUtf8) {
  const std::array argv = {"gradgate", "check", "nn.Linear", "--size", "\x87rows=8"};
  EXPECT_EQ(ParseArguments(argv.size(), argv.data()).status().message(),
            "the argument '?rows=8' is not UTF-8");
}

TEST(TextReport, UsersTextCannotDriveTheTerminal) {
  v1::Run run;
  v1::Result& result = *run.add_results();
  result.set_subject("a\x1b[2J");
  result.set_verdict(v1::VERDICT_CRASH);
  result.set_output("\x1b]0;title\a");
  EXPECT_THAT(ResultText(result, true, "") + SummaryText(run),
              testing::Not(testing::HasSubstr("\x1b")));
}

TEST(Table, TimesHaveThreeDigits) {
  EXPECT_EQ(SecondsText(1.234e-5), "12.3 us");
  EXPECT_EQ(SecondsText(0.9999e-3), "1 ms");
  EXPECT_EQ(SecondsText(1234.5), "1234 s");
}

TEST(LocalImports, FollowsEveryFormOfImportAndNothingElse) {
  const fs::path root = fs::path(testing::TempDir()) / "imports";
  const std::map<std::string, std::string> wanted = {
      {"cases.py",
       "\xEF\xBB\xBFimport a, torch as unused\r\nfrom pkg import (\r\n  b,  # why\r\n  c as "
       "d)\r\nif x: import e\r\n"},
      {"a.py", "import cases; import pkg.sub.f\n"},
      {"e.cpython-313-x86_64-linux-gnu.so", ""},
      {"pkg/__init__.py", ""},
      {"pkg/b.py", "from . import \\\n  g\n"},
      {"pkg/c.py", ""},
      {"pkg/g.py", ""},
      {"pkg/h.py", ""},
      {"pkg/sub/f.py", "from ..h import thing\n"}};
  std::map<std::string, std::string> all = wanted;
  all.insert({{"unused.py", ""}, {"pkg/d.py", ""}, {"why.py", ""}});
  std::set<fs::path> expected;
  for (const auto& [name, text] : all) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
    if (wanted.contains(name)) expected.insert(root / name);
  }
  EXPECT_EQ(LocalImports(root / "cases.py", root), expected);
}

}  // namespace
}  // namespace gradgate
