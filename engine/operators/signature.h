// What was typed after --input, read against one overload's schema.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/operators/tensor_argument.h"

namespace gradgate {

struct OperatorArgument {
  std::string name;
  // One tensor, or the elements of a list of them; otherwise `constant` is the argument.
  std::vector<TensorArgument> tensors;
  bool list = false;
  c10::IValue constant;
};

// One for each argument of `schema`. `typed` are in its order, or NAME=VALUE; the rest take their
// defaults.
absl::StatusOr<std::vector<OperatorArgument>> ReadArguments(const c10::FunctionSchema& schema,
                                                            const std::vector<std::string>& typed);

}  // namespace gradgate
