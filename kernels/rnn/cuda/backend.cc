// Products and copies go to PyTorch's operators, and the gates to our kernels, all on PyTorch's
// current stream. The GIL stays held, since each call only queues work.
#include "kernels/rnn/backend.h"

#include "kernels/rnn/cuda/kernels.h"

namespace gradgate::rnn {
namespace {

// Enough rows for a product to fill a GPU, and few enough to bound backward's scratch memory.
constexpr int64_t kBatchedRows = 16'384;

Tensor View(const Matrix& matrix) {
  const Tensor& whole = matrix.buffer->tensor();
  return whole.Call("as_strided", {Ints{matrix.rows, matrix.columns},
                                   Ints{matrix.row_stride, matrix.column_stride},
                                   whole.Method("storage_offset").AsInt() + matrix.offset});
}

// Remembers the latest view. At each step, two of a product's three matrices are the same as
// before.
class CachedView {
 public:
  const Tensor& Of(const Matrix& matrix) {
    if (matrix != matrix_) view_ = View(matrix);
    matrix_ = matrix;
    return view_;
  }

 private:
  Matrix matrix_;
  Tensor view_;
};

// Makes a device the current one while it lives.
class DeviceGuard {
 public:
  explicit DeviceGuard(const py::Object& device)
      : context_(py::Import("torch.cuda", "device")({device})) {
    context_.Method("__enter__");
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    py::CleanUp([&] { context_.Method("__exit__", {std::nullopt, std::nullopt, std::nullopt}); });
  }

 private:
  const py::Object context_;
};

void* CurrentStream(const py::Object& device) {
  const py::Object stream = py::Import("torch.cuda", "current_stream")({device});
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(stream.Attr("cuda_stream").AsInt());
}

class Cuda final : public Backend {
 public:
  explicit Cuda(const py::Object& device) : guard_(device), stream_(CurrentStream(device)) {}

  int64_t BatchedRows() const override { return kBatchedRows; }
  int64_t PackedSize(int64_t /*rows*/, int64_t /*columns*/) const override { return 0; }
  void Execute(const std::function<void()>& work) const override { work(); }
  Matrix Pack(const Matrix& matrix, const Matrix& /*space*/) const override { return matrix; }

  void Multiply(const Matrix& a, const Matrix& packed, const Matrix& result,
                bool add) const override {
    result_.Of(result).Call("addmm_", {left_.Of(a), right_.Of(packed)}, {{"beta", add ? 1 : 0}});
  }

  void Copy(const Matrix& from, const Matrix& result, bool add) const override {
    Store(View(from), result, add);
  }

  void SumRows(const Matrix& from, const Matrix& result, bool add) const override {
    Store(View(from).sum(0), result, add);
  }

  void Zero(const Matrix& result) const override { View(result).zero_(); }

  // ForSequences is not overridden, so `sequences` is always the whole step.
  void Gates(const Tape& tape, const Step& step, const Matrix& state_product,
             Range /*sequences*/) const override {
    cuda::Gates(tape, step, state_product.data(), stream_);
  }

  void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step,
                     Range /*sequences*/) const override {
    cuda::GatesBackward(tape, adjoints, step, stream_);
  }

  bool Persist(const Tape& tape, std::span<const Step> steps, const Matrix& weight) const override {
    if (!cuda::CanPersist(tape, BatchOf(steps))) return false;
    cuda::Run(tape, steps.data(), std::ssize(steps), weight.data(), stream_);
    return true;
  }

  bool PersistBackward(const Tape& tape, const Adjoints& adjoints, std::span<const Step> steps,
                       const Matrix& weight) const override {
    if (!cuda::CanPersist(tape, BatchOf(steps))) return false;
    cuda::RunBackward(tape, adjoints, steps.data(), std::ssize(steps), weight.data(), stream_);
    return true;
  }

 private:
  static void Store(const Tensor& value, const Matrix& result, bool add) {
    add ? View(result).Call("add_", {value}) : View(result).copy_(value);
  }

  const DeviceGuard guard_;
  void* const stream_;
  mutable CachedView left_, right_, result_;
};

}  // namespace

std::unique_ptr<Backend> CudaBackend(const Tensor& like) {
  return std::make_unique<Cuda>(like.Method("get_device"));
}

}  // namespace gradgate::rnn
