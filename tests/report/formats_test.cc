// JUnit, Markdown and HTML, on made-up runs.
#include "report/formats.h"

#include <gmock/gmock.h>

#include "common/names.h"
#include "report/html/views.h"

namespace gradgate {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// A finished run with `count` results, whose subject and message are both `text`.
v1::Run RunWith(int count, v1::Verdict verdict, const std::string& text) {
  v1::Run run;
  run.set_id("0badcafe");
  run.set_state(v1::STATE_FINISHED);
  (*run.mutable_verdicts())[Name(verdict)] = count;
  for (int position = 1; position <= count; ++position) {
    v1::Result& result = *run.add_results();
    result.set_id(run.id() + "-" + std::to_string(position));
    result.set_subject(text);
    result.set_message(text);
    result.set_verdict(verdict);
  }
  return run;
}

TEST(Junit, EscapesUsersText) {
  EXPECT_THAT(JunitXml(RunWith(1, v1::VERDICT_FAIL, "<a b=\"&\">\x01")),
              AllOf(HasSubstr("&lt;a b=&quot;&amp;&quot;&gt;"), Not(HasSubstr("<a ")),
                    Not(HasSubstr("\x01"))));
}

TEST(Junit, TellsAWrongResultFromNoAnswerAndFromASkip) {
  const auto xml = [](v1::Verdict verdict) { return JunitXml(RunWith(2, verdict, "f")); };
  EXPECT_THAT(xml(v1::VERDICT_PASS), HasSubstr(R"(failures="0" errors="0" skipped="0")"));
  EXPECT_THAT(xml(v1::VERDICT_CRASH), HasSubstr(R"(failures="2" errors="0" skipped="0")"));
  EXPECT_THAT(xml(v1::VERDICT_TIMEOUT), HasSubstr(R"(failures="0" errors="2" skipped="0")"));
  // A run that checked nothing gets an error of its own.
  EXPECT_THAT(xml(v1::VERDICT_SKIPPED), HasSubstr(R"(failures="0" errors="1" skipped="2")"));
}

TEST(Markdown, UsersTextCannotCloseItsCodeBlock) {
  EXPECT_THAT(Markdown(RunWith(1, v1::VERDICT_FAIL, "a\n```\n@everyone"), ""),
              AllOf(HasSubstr("\n````text\n"), ::testing::EndsWith("\n````\n")));
}

TEST(Markdown, FitsInAGitHubCommentAndSaysWhatItLeftOut) {
  const std::string text = Markdown(RunWith(100, v1::VERDICT_FAIL, std::string(5000, 'x')), "");
  EXPECT_LT(text.size(), 65'536);
  EXPECT_THAT(text, HasSubstr("And 96 more."));
}

TEST(HtmlReport, EscapesUsersTextAndLinksWithinItself) {
  EXPECT_THAT(html::Report(RunWith(1, v1::VERDICT_FAIL, "</script><img src=x>"), {}, ""),
              AllOf(HasSubstr("&lt;/script&gt;&lt;img src=x&gt;"), Not(HasSubstr("<img src=x>")),
                    HasSubstr(R"(href="#0badcafe-1")")));
}

}  // namespace
}  // namespace gradgate
