// Makes a freshly built instance fit to be varied element by element.
#pragma once

#include <memory>

#include "engine/checks/evaluator.h"

namespace gradgate {

// Two things are mended. An expanded or overlapping input is replaced by the memory beneath it, so
// that each element is a variable of its own. And leaves that the function uses without being given
// them, such as the parameters of a module in its closure, become pinned inputs; they are
// differentiable if `check_captured`, and get their own values back when the last copy of the
// instance is gone.
std::unique_ptr<Evaluator> Bind(Instance instance, const Evaluator::Options& options,
                                bool check_captured);

}  // namespace gradgate
