#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/session.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "report/html/views.h"

namespace gradgate {
namespace {

// Bounds the size of the report.
constexpr size_t kSubjectsWithHistory = 100;

// The history of the subjects that the run timed. Those whose time changed are chosen first.
absl::StatusOr<v1::HistoryResponse> HistoryOf(const v1::Run& run, const Connection& connection) {
  std::set<std::string> subjects;
  const auto add = [&](const std::string& subject) {
    if (subjects.size() < kSubjectsWithHistory) subjects.insert(subject);
  };
  for (const v1::Comparison& one : run.comparisons()) {
    if (one.change() == v1::CHANGE_SLOWER || one.change() == v1::CHANGE_FASTER) add(one.subject());
  }
  for (const v1::Result& result : run.results()) {
    if (!result.timings().empty()) add(result.subject());
  }
  if (subjects.empty()) return v1::HistoryResponse();
  v1::HistoryRequest request;
  request.mutable_subjects()->Add(subjects.begin(), subjects.end());
  request.set_schedule(run.schedule());
  return connection.GetHistory(request);
}

class ReportCommand : public Command {
 public:
  ReportCommand()
      : Command("report", "Write a run's pages as one HTML file",
                "report 7f3a9c21 -o report.html") {
    AddRunArgument(*this, id_);
    Add({"-o,--output", &output_, "Or - to print it (default: gradgate-RUN.html)", "FILE"});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(const Session session,
                     Session::Open(context.server, {}, context.stop.get_token()));
    ASSIGN_OR_RETURN(const v1::Run run, session.Read(id_));
    ASSIGN_OR_RETURN(const v1::HistoryResponse history, HistoryOf(run, session.connection()));
    const std::string document = html::Report(run, history, context.server);
    if (output_ == "-") {
      std::cout << document;
      return kExitOk;
    }
    const std::string path =
        output_.empty() ? absl::StrCat("gradgate-", run.id(), ".html") : output_;
    if (!(std::ofstream(path, std::ios::binary) << document << std::flush)) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot write ", path, ": ", std::generic_category().message(errno)));
    }
    std::cout << "Wrote " << Printable(path) << '\n';
    return kExitOk;
  }

 private:
  std::string id_, output_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace gradgate
