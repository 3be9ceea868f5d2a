// Runs the chosen checks over a case's points: the declared one, its value profiles and its swept
// sizes. The declared point must be judged. Another that cannot be is counted, and changes nothing.
#pragma once

#include <functional>
#include <string>

#include "absl/time/time.h"
#include "proto/run.pb.h"
#include "engine/checks/sizes.h"
#include "engine/checks/stage.h"

namespace gradgate {

class Examination {
 public:
  struct Plan {
    std::vector<const CheckEntry*> checks;
    // Those that may be swept and shrunk.
    std::vector<NamedSize> free_sizes;
    bool thorough = false;
    // Checks whose failure is a known issue, and so is not worth shrinking.
    std::set<v1::Check> known;
    // No extra point is begun after this.
    absl::Time deadline = absl::InfiniteFuture();
    // Told what is about to be done.
    std::function<void(const std::string&)> announce;
  };

  struct Outcome {
    v1::CheckResult result;
    std::map<std::string, at::Tensor> tensors;
  };

  Examination(Stage& stage, Plan plan);

  // One outcome for each check of the plan.
  std::vector<Outcome> Run(Point& declared);

 private:
  struct Record {
    const CheckEntry* check;
    Finding finding;
    Place place;
    v1::CheckResult counts;

    // Further points could still change the verdict.
    bool open() const {
      return counts.probes() == 0 || finding.passed() ||
             finding.verdict == v1::VERDICT_INCONCLUSIVE;
    }
  };
  using Filter = std::function<bool(const CheckEntry&)>;

  bool Wanted(const Filter& filter) const;
  void Visit(Point& point, const Place& place, const Filter& filter);
  void VisitProfiles(Point& declared);
  // Returns the point's elements, or nothing if the case refuses the sizes.
  std::optional<int64_t> VisitSizes(const Sizes& sizes, bool odd);
  void Sweep(const NamedSize& size, int64_t declared_elements);
  void VisitOddSize(int64_t declared_elements);
  void CountUnjudged(const Filter& filter);
  Finding RunAt(const CheckEntry& check, const Place& place, bool explain);
  void ShrinkFailure(Record& record);

  Stage& stage_;
  const Plan plan_;
  std::vector<Record> records_;
  bool subsets_tried_ = false;
};

}  // namespace gradgate
