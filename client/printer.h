// What a command prints: its report on stdout, and progress on stderr. Not thread-safe.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/command.h"
#include "proto/run.pb.h"

namespace gradgate {

class Printer {
 public:
  static const std::vector<std::string>& FormatNames();

  // Any command can print text and JSON. Only a run's results have the other formats.
  enum class Content { kRun, kOther };
  static absl::StatusOr<Printer> For(const Context& context, Content content);

  // Prints `message` if the format is JSON, and `text` otherwise.
  void Print(const google::protobuf::Message& message, const std::string& text);

  // Prints the new results that are noteworthy, and how far the run is: as a bar on a
  // terminal, and as a line every few seconds elsewhere.
  void Progress(const v1::Run& run);

  // Prints what Progress has not, and the summary.
  void Finish(const v1::Run& run);

  void EraseBar();

 private:
  enum class Format { kText, kJson, kJunit, kMarkdown, kGoogleBenchmark };

  Printer(const Context& context, Format format);

  void PrintNewResults(const v1::Run& run);

  Format format_;
  bool verbose_;
  std::string server_;
  bool terminal_;
  bool bar_shown_ = false;
  int results_printed_ = 0;
  absl::Time last_line_;
  std::string last_message_;
};

}  // namespace gradgate
