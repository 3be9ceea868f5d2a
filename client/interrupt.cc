#include "client/interrupt.h"

#include <csignal>
#include <cstdlib>
#include <latch>
#include <thread>

#include "client/exit_status.h"

namespace gradgate {

std::stop_source StopOnSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // nohup ignores SIGHUP. Blocking it and waiting for it would receive it again.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::stop_source source;
  std::thread([signals, source]() mutable {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    sigwait(&signals, &signal);
    std::_Exit(kExitNoAnswer);
  }).detach();
  return source;
}

void WaitFor(const std::stop_token& stop) {
  std::latch stopped(1);
  const std::stop_callback release(stop, [&] { stopped.count_down(); });
  stopped.wait();
}

}  // namespace gradgate
