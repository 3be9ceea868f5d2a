// The worker that a command runs inside itself when there is no --server.
#pragma once

#include <memory>
#include <stop_token>

#include "client/shared_options.h"
#include "worker/worker.h"

namespace gradgate {

// Starts the executors for `spec`, which need not have its bundle yet, and does not wait for them.
std::unique_ptr<Worker> LaunchLocalWorker(const v1::RunSpec& spec, const std::string& pool,
                                          const ExecutorOptions& executors,
                                          const std::stop_token& interrupt);

}  // namespace gradgate
