#include "engine/evaluation/surroundings.h"

#include <utility>

namespace gradgate {
namespace {

struct Nested final : Scope {
  std::unique_ptr<Scope> outer, inner;
};

}  // namespace

Function Within(Surrounding surrounding, Function function) {
  if (!surrounding) return function;
  return [surrounding = std::move(surrounding),
          function = std::move(function)](const Arrays& arguments) {
    const auto entered = surrounding(arguments);
    return function(arguments);
  };
}

void Surround(Instance& instance, const Surrounding& surrounding) {
  instance.function = Within(surrounding, std::move(instance.function));
  if (instance.holding_cuts) {
    // Only its own call is surrounded. The later ones are already.
    instance.holding_cuts = [surrounding, own = instance.holding_cuts](const Arrays& arguments) {
      const auto entered = surrounding(arguments);
      return own(arguments);
    };
  }
  instance.during_backward = [surrounding,
                              own = instance.during_backward](const Arrays& arguments) {
    auto both = std::make_unique<Nested>();
    both->outer = surrounding(arguments);
    if (own) both->inner = own(arguments);
    return both;
  };
}

}  // namespace gradgate
