// Builds a case, and prepares the instance to be varied element by element.
#pragma once

#include <memory>

#include "engine/evaluation/evaluator.h"

namespace gradgate {

// Seeds the generators and builds the case. Throws BuildRaised or Unavailable.
Instance Build(Framework& framework, const Case& built, const Setting& setting);

// For the calls of a case that was built with this setting. `counts` must outlive them.
CallContext CallContextFor(Framework& framework, const Setting& setting, CallCounts& counts);

// Makes two changes. An expanded or overlapping input is replaced by the memory beneath it, so that
// each element is a variable of its own. And leaves that the function uses without being given
// them, such as the parameters of a module in its closure, become pinned inputs; they are
// differentiable if `check_captured`, and get their own values back when the last copy of the
// instance is destroyed. Throws ForwardRaised.
std::unique_ptr<Evaluator> Bind(Instance instance, const CallContext& context, bool check_captured);

}  // namespace gradgate
