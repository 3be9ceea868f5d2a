// A command's dealings with the coordinator: a remote one or, with no --server, one in this
// process.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/arguments.h"
#include "common/connection.h"
#include "server/api/coordinator.h"
#include "worker/worker.h"

namespace gradgate {

class Session {
 public:
  // Shown the run so far, at least once a second.
  using Progress = std::function<void(const v1::Run& run)>;

  static absl::StatusOr<Session> Open(const Arguments& arguments, std::stop_token interrupt);

  const Connection& connection() const { return connection_; }

  // Makes sure that some worker can take `spec`, starting one here if the session is local, and
  // submits it.
  absl::StatusOr<v1::Run> Submit(v1::RunSpec spec);

  // Does the same for a stored schedule, and waits until it has fired.
  absl::StatusOr<v1::Run> Trigger(const std::string& name);

  // The run with the results that it has now.
  absl::StatusOr<v1::Run> Read(const std::string& id) const;

  // The run once it has ended, or as it stands when interrupted. Outlasts a server's restart.
  absl::StatusOr<v1::Run> Follow(const std::string& id, const Progress& progress) const;

  absl::StatusOr<v1::Run> Cancel(const std::string& id) const;

 private:
  Session(Arguments arguments, std::stop_token interrupt, std::unique_ptr<Coordinator> coordinator,
          Connection connection);

  // Sets the pool of `spec`.
  absl::Status FindWorker(v1::RunSpec& spec);
  absl::Status StartLocalWorker(v1::RunSpec& spec);
  absl::Status AwaitWorkers(const v1::RunSpec& spec) const;
  // Appends the next page to `run`, and says whether it was the last.
  absl::StatusOr<bool> NextPage(const std::string& id, double wait_seconds,
                                const std::stop_token& stop, v1::Run& run) const;

  Arguments arguments_;
  std::stop_token interrupt_;
  std::unique_ptr<Coordinator> coordinator_;
  Connection connection_;
  std::unique_ptr<Worker> worker_;
  bool submitted_ = false;
};

}  // namespace gradgate
