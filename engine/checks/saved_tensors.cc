#include "engine/checks/saved_tensors.h"

#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include "absl/strings/str_cat.h"
#include "common/limits.h"

namespace gradgate {

namespace {

// torch.save's format. libtorch's pickle_save tags a dictionary in a way that torch.load refuses.
std::string Archive(const c10::IValue& value) {
  std::string pickled, archive;
  torch::jit::Pickler pickler([&](const char* bytes, size_t size) { pickled.append(bytes, size); },
                              nullptr, nullptr, nullptr, nullptr, /*tag_aggregates=*/false);
  pickler.protocol();
  pickler.pushIValue(value);
  pickler.stop();
  caffe2::serialize::PyTorchStreamWriter writer([&](const void* bytes, size_t size) {
    archive.append(static_cast<const char*>(bytes), size);
    return size;
  });
  writer.writeRecord("data.pkl", pickled.data(), pickled.size());
  for (size_t i = 0; i < pickler.tensorData().size(); ++i) {
    const at::Storage& storage = pickler.tensorData()[i].storage();
    writer.writeRecord(absl::StrCat("data/", i), storage.data(), storage.nbytes());
  }
  writer.writeEndOfFile();
  return archive;
}

}  // namespace

void SaveTensors(const std::map<std::string, at::Tensor>& tensors, v1::Result& result) {
  if (tensors.empty()) return;
  c10::Dict<std::string, at::Tensor> dictionary;
  for (const auto& [name, tensor] : tensors) dictionary.insert(name, tensor.detach().cpu());
  std::string bytes = Archive(dictionary);
  if (bytes.size() > kMaxSavedTensorBytes) {
    result.set_message(absl::StrCat("The tensors are not saved: they take over ",
                                    kMaxSavedTensorBytes >> 20, " MiB."));
  } else {
    result.set_tensors(std::move(bytes));
  }
}

}  // namespace gradgate
