// Prints what the timer reports for a native function that only returns its argument.
#include <ATen/ops/ones.h>

#include <cstdio>

#include "common/statistics.h"
#include "engine/timing/timer.h"

int main() {
  const gradgate::Case identity{.build = [](const gradgate::Setting&) {
    return gradgate::Instance{.inputs = {{.name = "x", .value = at::ones({1}, at::kDouble)}},
                              .function = [](const gradgate::Tensors& inputs) { return inputs; }};
  }};
  gradgate::timing::Timer timer(identity, {});
  std::vector<double> samples(1000);
  for (double& sample : samples) sample = timer.Sample(gradgate::v1::PHASE_FORWARD, 256);
  std::printf("a native call that does nothing reads %.0f ns\n", gradgate::Median(samples) * 1e9);
}
