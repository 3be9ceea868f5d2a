// Gives each timed call values that no earlier call has seen, so that a cache keyed on them never
// hits. Needs the GIL.
//
// Elements move towards zero: a `free` one by up to half, and any other by a thousandth or a few
// roundings.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/numeric/vector.h"
#include "engine/tensor/tensor.h"

namespace gradgate::timing {

// For tensors in the host's memory: rewrites the first, the middle and the last element just before
// each call, which takes a few nanoseconds. The destructor puts the old values back.
class ValueChanges {
 public:
  explicit ValueChanges(numeric::Random& random) : random_(random) {}
  ValueChanges(const ValueChanges&) = delete;
  ValueChanges& operator=(const ValueChanges&) = delete;
  ~ValueChanges();

  // These two plan the changes, off the clock.
  void BeginCall() { ends_.push_back(writes_.size()); }
  void Add(const Tensor& tensor, bool free);

  // Makes the changes of the next call. Does nothing if none was planned.
  void ApplyNext() {
    if (next_ == ends_.size()) return;
    for (const size_t end = ends_[next_++]; applied_ < end; ++applied_) writes_[applied_].Apply();
  }

 private:
  struct Write {
    void* address;
    uint64_t bits;
    int64_t bytes;

    void Apply() const;
  };
  struct Target {
    Tensor tensor;
    std::vector<Write> originals;
    Dtype part;
  };

  const Target& TargetOf(const Tensor& tensor);

  numeric::Random& random_;
  std::map<const void*, Target> targets_;
  std::vector<Write> writes_;
  // For each call, where its writes end.
  std::vector<size_t> ends_;
  size_t next_ = 0, applied_ = 0;
};

// For any device: a new tensor, all of whose elements have changed.
Tensor Varied(const Tensor& tensor, bool free, numeric::Random& random);

}  // namespace gradgate::timing
