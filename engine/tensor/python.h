// Python objects in C++, through CPython's stable ABI.
//
// Everything here needs the GIL, which the engine holds except inside a GilReleased. An exception
// raised in Python is thrown as Error, or as Interrupted for Ctrl-C. A static Object must never be
// destroyed, because the interpreter ends first: use Import, or `static auto& x = *new Object`.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/tensor/cause.h"
#include "engine/tensor/types.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CPython's names for PyObject and PyThreadState.
struct _object;
struct _ts;
// NOLINTEND(bugprone-reserved-identifier)

namespace gradgate::py {

// The name of an attribute, keyword or module. Its Python string is made only once.
class Name {
 public:
  consteval Name(const char* literal) : text_(literal) {}  // NOLINT(google-explicit-constructor)
  // For a name that is not a literal.
  explicit Name(const std::string& text);

  const char* text() const { return text_; }

 private:
  const char* text_;
};

class Object;
struct Keyword;
using Objects = std::vector<Object>;
using Arguments = std::initializer_list<Object>;
using Keywords = std::initializer_list<Keyword>;

// A counted reference. The default is None.
class Object {
 public:
  Object() = default;
  Object(const Object& other);
  Object(Object&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object();

  // NOLINTBEGIN(google-explicit-constructor): C++ values are passed to Python as they are.
  template <std::integral T>
  Object(T value) : Object(std::same_as<T, bool> ? FromBool(value) : FromInt(value)) {}
  Object(double value);
  Object(const char* text) : Object(std::string(text)) {}
  Object(const std::string& text);
  Object(std::nullopt_t /*none*/) {}
  // As torch.dtype, and as the device's name.
  Object(Dtype dtype);
  Object(const Device& device) : Object(device.str()) {}
  // As a tuple.
  Object(const Ints& values);
  // As a list.
  template <std::convertible_to<Object> T>
  Object(const std::vector<T>& items) : Object(FromItems(items)) {}
  template <std::convertible_to<Object> T>
  Object(const std::optional<T>& value) : Object(value ? Object(*value) : Object()) {}
  // NOLINTEND(google-explicit-constructor)

  // Takes over a new reference. Null means that Python has raised an exception, which is thrown.
  static Object Steal(_object* object);
  static Object Borrow(_object* object);
  // A borrowed reference.
  _object* get() const;

  // Not None.
  bool defined() const { return object_ != nullptr; }
  bool Is(const Object& other) const { return object_ == other.object_; }
  bool IsInstance(const Object& type) const;
  Object Type() const;

  Object Attr(Name name) const;
  bool HasAttr(Name name) const;
  void SetAttr(Name name, const Object& value) const;
  Object Item(const Object& key) const;
  void SetItem(const Object& key, const Object& value) const;

  // f({x, 1}, {{"dim", 0}}) is f(x, 1, dim=0). Keywords make a call slower.
  Object operator()(Arguments arguments = {}, Keywords keywords = {}) const;
  Object Apply(std::span<const Object> arguments, std::span<const Keyword> keywords) const;
  Object Method(Name name, Arguments arguments = {}, Keywords keywords = {}) const;

  bool AsBool() const;
  int64_t AsInt() const;
  double AsDouble() const;
  // str(object), in UTF-8.
  std::string AsString() const;
  std::string AsBytes() const;
  Ints AsInts() const;
  Dtype AsDtype() const;
  // The items of any iterable.
  Objects Items() const;

 private:
  static Object FromBool(bool value);
  static Object FromInt(int64_t value);
  static Object NewList(size_t size);
  void SetListItem(size_t index, const Object& item) const;

  template <typename T>
  static Object FromItems(const std::vector<T>& items) {
    Object list = NewList(items.size());
    for (size_t i = 0; i < items.size(); ++i) list.SetListItem(i, items[i]);
    return list;
  }

  // Null for None.
  _object* object_ = nullptr;
};

struct Keyword {
  Name name;
  Object value;
};

Object Tuple(Arguments items);
Object Dict(Keywords items = {});
// A writable memoryview, which must not outlive the memory.
Object MemoryView(void* data, size_t bytes);

// A module, or one of its attributes. Each is looked up only once.
const Object& Import(Name module);
const Object& Import(Name module, Name attribute);

// A Python callable that takes positional arguments. What `body` throws is raised in Python: an
// Error as it was, std::invalid_argument as ValueError, and others as RuntimeError.
Object Function(std::function<Object(const Objects&)> body);

// Runs `body`, and returns its result as a new reference; or raises what it throws, as Function
// does, and returns null.
_object* ReturnToPython(const std::function<Object()>& body) noexcept;

class Error : public ErrorWithCause {
 public:
  explicit Error(Object exception) : exception_(std::move(exception)) {}

  const Object& exception() const { return exception_; }
  // "Type: message", or what the formatter makes of the exception.
  const char* what() const noexcept override;
  Cause cause() const override;

  static void SetFormatter(Object formatter);

 private:
  Object exception_;
  mutable std::string text_;
};

// KeyboardInterrupt. It is no std::exception, so that no handler takes it for a subject's error.
struct Interrupted {};

// For destructors: runs `cleanup`, drops its errors, and postpones a Ctrl-C until after it.
void CleanUp(const std::function<void()>& cleanup) noexcept;

// Lets other Python threads run. No Object may be used, copied or destroyed meanwhile.
class GilReleased {
 public:
  GilReleased();
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

 private:
  _ts* state_;
};

}  // namespace gradgate::py
