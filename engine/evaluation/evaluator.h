// An instance as a function from one flat vector to another, for engine/numeric. Each call has
// private copies of the inputs and buffers, and may throw what errors.h lists. Not thread-safe.
#pragma once

#include "engine/evaluation/caller.h"
#include "engine/evaluation/signature.h"

namespace gradgate {

class Evaluator final : public numeric::Function {
 public:
  using Vector = numeric::Vector;

  struct Options {
    CallContext calls;
    Signature::OutputOptions outputs;
    // The function itself uses forward mode.
    bool nested_forward = false;
  };

  // Makes a first call.
  Evaluator(Instance instance, Options options);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  const Instance& instance() const { return instance_; }
  const Options& options() const { return options_; }
  Framework& framework() const { return *options_.calls.framework; }
  const Signature& signature() const { return signature_; }
  const CallFacts& facts() const { return caller_.facts(); }
  // For calls on arrays.
  Caller& caller() { return caller_; }

  // The instance's own values, and its outputs there.
  const Vector& x() const { return x_; }
  const Vector& y() const { return y_; }
  numeric::Site SiteFor(numeric::Direction direction) { return {this, direction, x_, y_}; }

  // Calls on new arrays of these values.
  Call Forward(const Vector& x) { return caller_.Forward(signature_.Values(x)); }
  Pushed PushForward(const Vector& x, const Vector& u);

  const numeric::Blocks& inputs() const override { return signature_.x_blocks(); }
  const numeric::Blocks& outputs() const override { return signature_.y_blocks(); }
  Vector Evaluate(const Vector& x, const Vector& u, double step) override;
  Vector Vjp(const Vector& x, const Vector& v) override;
  Vector Jvp(const Vector& x, const Vector& u) override;

 private:
  const Instance instance_;
  Options options_;
  Signature signature_;
  Caller caller_;
  Vector x_, y_;
};

}  // namespace gradgate
