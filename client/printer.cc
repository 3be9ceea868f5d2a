#include "client/printer.h"

#include <google/protobuf/json/json.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/names.h"
#include "common/text.h"
#include "report/formats.h"
#include "report/phrases.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

constexpr absl::Duration kLineInterval = absl::Seconds(5);
constexpr int64_t kBarWidth = 24;
constexpr size_t kDefaultTerminalWidth = 80;

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                         : kDefaultTerminalWidth;
}

}  // namespace

Printer::Printer(const Context& context, Format format)
    : format_(format),
      verbose_(context.verbose),
      server_(context.server),
      terminal_(isatty(STDERR_FILENO) != 0),
      last_line_(absl::Now()) {}

const std::vector<std::string>& Printer::FormatNames() {
  // In the order of Format.
  static const std::vector<std::string> kNames = {"text", "json", "junit", "markdown", "gbench"};
  return kNames;
}

absl::StatusOr<Printer> Printer::For(const Context& context, Content content) {
  const std::vector<std::string>& names = FormatNames();
  const auto found = std::ranges::find(names, absl::AsciiStrToLower(context.format));
  if (found == names.end()) return UnknownName("format", context.format, names);
  const auto format = static_cast<Format>(found - names.begin());
  if (format <= Format::kJson || content == Content::kRun) return Printer(context, format);
  return absl::InvalidArgumentError(absl::StrCat(
      "--format ", *found, " is for a run's results; this command prints text or json"));
}

void Printer::Print(const google::protobuf::Message& message, const std::string& text) {
  EraseBar();
  std::string json;
  if (format_ == Format::kJson) {
    CHECK_OK(
        google::protobuf::json::MessageToJsonString(message, &json,
                                                    {.always_print_fields_with_no_presence = true,
                                                     .preserve_proto_field_names = true,
                                                     .unquote_int64_if_possible = true}));
  }
  std::cout << (format_ == Format::kJson ? json + "\n" : text) << std::flush;
}

void Printer::Progress(const v1::Run& run) {
  PrintNewResults(run);
  if (run.state() != v1::STATE_RUNNING) return;
  const std::string line = absl::StrCat(run.jobs_done(), "/", run.jobs(), " jobs, ", TallyText(run),
                                        run.message().empty() ? "" : "; ", OneLine(run.message()));
  if (terminal_) {
    const int64_t filled = kBarWidth * run.jobs_done() / std::max<int64_t>(run.jobs(), 1);
    const std::string bar = absl::StrCat("[", std::string(filled, '#'),
                                         std::string(kBarWidth - filled, '.'), "] ", line);
    std::cerr << "\r" + bar.substr(0, TerminalWidth() - 1) + "\x1b[K";
    bar_shown_ = true;
  } else if (run.message() != last_message_ || absl::Now() - last_line_ > kLineInterval) {
    std::cerr << absl::StrCat("Run ", run.id(), ": ", line, "\n");
    last_line_ = absl::Now();
    last_message_ = run.message();
  }
}

void Printer::Finish(const v1::Run& run) {
  PrintNewResults(run);
  switch (format_) {
    case Format::kText: return Print(run, SummaryText(run, verbose_));
    case Format::kJson: return Print(run, "");
    case Format::kJunit: return Print(run, JunitXml(run));
    case Format::kMarkdown: return Print(run, Markdown(run, server_));
    case Format::kGoogleBenchmark: return Print(run, GoogleBenchmarkJson(run));
  }
}

void Printer::EraseBar() {
  if (std::exchange(bar_shown_, false)) std::cerr << "\r\x1b[K";
}

void Printer::PrintNewResults(const v1::Run& run) {
  for (; format_ == Format::kText && results_printed_ < run.results_size(); ++results_printed_) {
    const v1::Result& result = run.results(results_printed_);
    if (!verbose_ && !Noteworthy(result)) continue;
    EraseBar();
    std::cout << ResultText(result, verbose_, server_) << '\n' << std::flush;
  }
}

}  // namespace gradgate
