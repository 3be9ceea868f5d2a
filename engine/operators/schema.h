// What was typed after --input, read against one overload's schema.
#pragma once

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
  py::Object constant;
  // `constant` is a list of integers, which may be sizes.
  bool has_sizes = false;
};

// `schema` is a torch.FunctionSchema. `typed` are in its order, or NAME=VALUE. The arguments that
// keep their defaults are left out.
absl::StatusOr<std::vector<OperatorArgument>> ReadArguments(const py::Object& schema,
                                                            const std::vector<std::string>& typed);

}  // namespace gradgate
