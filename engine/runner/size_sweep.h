// Chooses the sizes at which a case is checked. The choice follows from the case and from counted
// work, never from time, so a slow or busy machine tries the same points. Not thread-safe.
//
// Each size in turn takes the values of kSweptSizes. The other sizes keep their declared values
// while that is affordable, and are then made small.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate {

// 2^k + 1 leaves a partial tile for every tile up to 2^k, and is past every threshold up to there.
// The others are whole tiles, and tiles with all but one element.
inline constexpr auto kSweptSizes = std::to_array<int64_t>(
    {1, 2, 3, 7, 16, 33, 64, 127, 129, 257, 1024, 1025, 4097, 16385, 65537, 262145});

struct Cost {
  // Of all inputs and outputs.
  double elements = 0;
  // Of one forward and backward, in elements read or written. Zero if it was not counted.
  double work = 0;

  bool Within(const Cost& limit) const { return elements <= limit.elements && work <= limit.work; }
};

double WorkOf(const WorkCount& count);

// Predicts a cost from the last two sizes at which it was seen, as a power of at least one.
class Forecast {
 public:
  Forecast(int64_t size, double cost) { Restart(size, cost); }

  void Observe(int64_t size, double cost);
  // For a cost that has changed for another reason than the size. Keeps the power.
  void Restart(int64_t size, double cost);
  double At(int64_t size) const;

 private:
  double size_ = 0;
  double cost_ = 0;
  double exponent_ = 1;
};

class SizeSweep {
 public:
  struct Step {
    Sizes sizes;
    // The size that is being swept. Empty where all change at once.
    std::string name;
    // A point that turns out to cost more is not checked.
    Cost limit;
    bool count_work = false;
    // The dearer checks are affordable here.
    bool cheap = false;
  };

  struct Reached {
    enum { kChecked, kRefused, kTooLarge, kOutOfMemory } outcome = kChecked;
    Cost cost;
  };

  struct Target {
    // Builds and checks a point.
    std::function<Reached(const Step&)> check;
    // Only builds one. Returns nothing if the case refuses the sizes, or gives NaN.
    std::function<std::optional<Cost>(const Sizes&, bool count_work)> measure;
    std::function<void(const std::string& what, const std::string& why)> leave_out;
    // Whether a further point could change any verdict.
    std::function<bool()> wanted;
  };

  // `free` are those of the declared sizes that may change.
  SizeSweep(Sizes declared, Cost declared_cost, std::vector<NamedSize> free, Target target);

  // Every size at once, so that no dimension is 1 or whole tiles.
  void VisitOddSize();
  void Sweep(const NamedSize& size);

 private:
  // The state of one size's sweep.
  struct Walk {
    const NamedSize& size;
    Sizes sizes;
    Forecast elements, work;
    // The last value that was built, and how many of kSmallSizes have been tried for the others.
    int64_t anchor = 0;
    size_t level = 0;

    Cost At(int64_t value) const { return {elements.At(value), work.At(value)}; }
  };

  Reached Visit(Walk& walk, int64_t value);
  bool ShrinkOthers(Walk& walk, const Cost& limit, int64_t value);

  const Sizes declared_;
  const Cost declared_cost_;
  const std::vector<NamedSize> free_;
  const Target target_;
};

}  // namespace gradgate
