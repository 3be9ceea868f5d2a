// Measures how busy the core's other hardware thread is. In a virtual machine, that thread may run
// another tenant's program, which nothing else shows and which can slow a subject by half. Not
// thread-safe.
#pragma once

#include <vector>

namespace gradgate::timing {

// Divides the time of a run of no-ops by that of a chain of dependent multiplications. A second
// thread halves the rate at which no-ops issue, and does not slow the chain. The clock rate
// cancels, and no data is touched.
class ContentionGauge {
 public:
  // Takes about 8 microseconds.
  void Read();

  // The mean of the readings so far; there must be at least one. It can be compared only between
  // processors of the same model.
  double Mean() const;

 private:
  double wide_seconds_ = 0;
  std::vector<double> chain_seconds_;
};

}  // namespace gradgate::timing
