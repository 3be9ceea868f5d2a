#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "proto/run.pb.h"

namespace gradgate {

// Attaches `tensors`, if any, to `result` as a dictionary that torch.load reads; or says in its
// message that they are too large.
void SaveTensors(const std::map<std::string, at::Tensor>& tensors, v1::Result& result);

}  // namespace gradgate
