#include "worker/checks/saved_tensors.h"

#include <torch/csrc/jit/serialization/pickle.h>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"

namespace gradgate {

void SaveTensors(const std::map<std::string, at::Tensor>& tensors, v1::Result& result) {
  if (tensors.empty()) return;
  c10::Dict<std::string, at::Tensor> dictionary;
  for (const auto& [name, tensor] : tensors) dictionary.insert(name, tensor.detach().cpu());
  const std::vector<char> bytes = torch::jit::pickle_save(dictionary);
  if (bytes.size() > kMaxSavedTensorBytes) {
    result.set_message(absl::StrCat("The tensors are not saved: they take over ",
                                    kMaxSavedTensorBytes >> 20, " MiB."));
  } else {
    result.set_tensors(std::string(bytes.begin(), bytes.end()));
  }
}

}  // namespace gradgate
