// A command's connection to the coordinator: a remote one or, with no --server, one in this process
// together with a worker. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/bundle/bundler.h"
#include "client/shared_options.h"
#include "common/connection.h"
#include "common/pool_claim.h"

namespace gradgate {

class Coordinator;
class Worker;

class Session {
 public:
  struct Options {
    // For a local session. An empty store means the one in GRADGATE_HOME.
    std::string store;
    ExecutorOptions executors;
    // For a remote session.
    bool detach = false;
    std::string request_id;
    // The run that will be submitted, if it is known already. A local session then starts its
    // executors before it does anything else. Used only during Open.
    const v1::RunSpec* upcoming = nullptr;
  };

  // Called with the run so far, at least once a second.
  using Progress = std::function<void(const v1::Run& run)>;

  // An empty `server` gives a local session.
  static absl::StatusOr<Session> Open(const std::string& server, Options options,
                                      std::stop_token interrupt);
  Session(Session&&) noexcept;
  ~Session();

  const Connection& connection() const { return connection_; }
  bool detached() const { return options_.detach; }

  // Uploads the run's files, and sets its bundle and git labels.
  absl::Status AttachFiles(FileSources sources, v1::RunSpec& spec) const;

  // Makes sure that some worker can take `spec`, starting one here if the session is local, and
  // submits it.
  absl::StatusOr<v1::Run> Submit(v1::RunSpec spec);

  // Does the same for a stored schedule, and waits until it has fired.
  absl::StatusOr<v1::Run> Trigger(const std::string& name);

  // The run with the results that it has now.
  absl::StatusOr<v1::Run> Read(const std::string& id) const;

  // The run once it has ended, or as it stands when interrupted. Survives a server's restart.
  absl::StatusOr<v1::Run> Follow(const std::string& id, const Progress& progress) const;

  absl::StatusOr<v1::Run> Cancel(const std::string& id) const;

 private:
  Session(Options options, std::stop_token interrupt, Connection connection);

  // Sets the pool of `spec`, and waits until a worker can take it.
  absl::Status FindWorker(v1::RunSpec& spec);
  absl::Status ConnectLocalWorker(const v1::RunSpec& spec);
  absl::Status AwaitRemoteWorkers(const v1::RunSpec& spec) const;
  // Appends the next page to `run`, and says whether it was the last.
  absl::StatusOr<bool> NextPage(const std::string& id, double wait_seconds,
                                const std::stop_token& stop, v1::Run& run) const;

  Options options_;
  std::stop_token interrupt_;
  // Null for a remote session.
  std::unique_ptr<Coordinator> coordinator_;
  Connection connection_;
  // Destroyed first, since it calls the coordinator.
  std::unique_ptr<Worker> worker_;
  // The private pool of the local worker. Empty for a remote session.
  std::string pool_;
  std::unique_ptr<PoolClaim> claim_;
  bool submitted_ = false;
};

}  // namespace gradgate
