// Tells whether the core's other hardware thread is at work. Inside a virtual machine that may be a
// neighbour's program, which nothing else shows, and it can slow a subject by half.
#pragma once

#include <vector>

namespace gradgate::timing {

// Times instructions that only fill the core's width, which a second thread takes half of, against
// a chain of multiplications, which it does not slow. The clock rate cancels, and no data is
// touched.
class ContentionGauge {
 public:
  // Takes about 8 microseconds.
  void Read();

  // Of the readings so far, of which there must be one. Comparable only on like processors.
  double Mean() const;

 private:
  double wide_seconds_ = 0;
  std::vector<double> chain_seconds_;
};

}  // namespace gradgate::timing
