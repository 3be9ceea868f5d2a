// A session and a printer together: what a command needs to call the coordinator and show the
// answer. Not thread-safe. Functions that return an int return the command's exit status.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/command.h"
#include "client/printer.h"
#include "client/session.h"

namespace gradgate {

class Client {
 public:
  static absl::StatusOr<Client> Open(const Context& context,
                                     Printer::Content content = Printer::Content::kOther,
                                     Session::Options options = {});

  Session& session() { return session_; }
  const Connection& connection() const { return session_.connection(); }

  // Prints `message` if the format is JSON, and `text` otherwise.
  int Print(const google::protobuf::Message& message, const std::string& text);

  // Shows the run's progress until it ends. A refused run is an error.
  absl::StatusOr<v1::Run> Follow(const std::string& id);

  // Prints the results that have not been shown yet, and the summary.
  absl::StatusOr<int> Report(const absl::StatusOr<v1::Run>& run);

  // Follows and reports a run that was just submitted. With --detach, only prints its id.
  absl::StatusOr<int> Await(const absl::StatusOr<v1::Run>& run);

 private:
  Client(Printer printer, Session session);

  Printer printer_;
  Session session_;
};

// All of `check`, `bench` and `run` once they have a spec: uploads its files, submits it, and
// awaits it.
absl::StatusOr<int> SubmitAndReport(const Context& context, v1::RunSpec spec, FileSources sources,
                                    const SubmitOptions& submit, const ExecutorOptions& executors);

}  // namespace gradgate
