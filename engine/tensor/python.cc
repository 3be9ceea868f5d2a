// clang-format off
#include <Python.h>  // CPython asks to be included first.
// clang-format on

#include "engine/tensor/python.h"

#include <array>
#include <map>
#include <new>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

namespace gradgate::py {
namespace {

// Calls with up to this many arguments need no tuple.
constexpr size_t kDirectArguments = 8;

using Body = std::function<Object(const Objects&)>;

Object& Formatter() {
  static Object& formatter = *new Object;
  return formatter;
}

[[noreturn]] void ThrowRaised() {
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  const bool interrupted = PyErr_GivenExceptionMatches(type, PyExc_KeyboardInterrupt) != 0;
  Object exception = Object::Borrow(value);
  for (PyObject* part : {type, value, traceback}) Py_XDECREF(part);
  if (interrupted) throw Interrupted();
  throw Error(std::move(exception));
}

// For CPython's functions that return -1 when they raise.
template <typename T>
T Checked(T result) {
  if (result == -1 && PyErr_Occurred() != nullptr) ThrowRaised();
  return result;
}

PyObject* StringOf(Name name) {
  static auto& strings = *new std::unordered_map<const char*, PyObject*>;
  PyObject*& string = strings[name.text()];
  if (string == nullptr) string = PyUnicode_InternFromString(name.text());
  if (string == nullptr) ThrowRaised();
  return string;
}

PyObject* NewReference(const Object& object) {
  PyObject* pointer = object.get();
  Py_INCREF(pointer);
  return pointer;
}

template <typename Items>
Object TupleOf(const Items& items) {
  Object tuple = Object::Steal(PyTuple_New(std::ssize(items)));
  Py_ssize_t index = 0;
  for (const auto& item : items) PyTuple_SetItem(tuple.get(), index++, NewReference(item));
  return tuple;
}

Object DictOf(std::span<const Keyword> items) {
  Object dict = Object::Steal(PyDict_New());
  for (const auto& [name, value] : items) {
    Checked(PyDict_SetItem(dict.get(), StringOf(name), value.get()));
  }
  return dict;
}

// The arguments, and then nulls, at the first of which CPython stops reading.
std::array<PyObject*, kDirectArguments> Padded(std::span<const Object> arguments) {
  std::array<PyObject*, kDirectArguments> padded{};
  for (size_t i = 0; i < arguments.size(); ++i) padded[i] = arguments[i].get();
  return padded;
}

Body* BodyOf(PyObject* capsule) {
  return static_cast<Body*>(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject* CallBody(PyObject* capsule, PyObject* const* given, Py_ssize_t count) {
  return ReturnToPython([&] {
    Objects arguments;
    arguments.reserve(count);
    for (Py_ssize_t i = 0; i < count; ++i) arguments.push_back(Object::Borrow(given[i]));
    return (*BodyOf(capsule))(arguments);
  });
}

}  // namespace

Name::Name(const std::string& text) {
  static auto& texts = *new std::unordered_set<std::string>;
  text_ = texts.insert(text).first->c_str();
}

Object::Object(const Object& other) : object_(other.object_) { Py_XINCREF(object_); }
Object::~Object() { Py_XDECREF(object_); }

Object::Object(double value) : Object(Steal(PyFloat_FromDouble(value))) {}
Object::Object(const std::string& text)
    : Object(Steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"))) {}
Object::Object(const Ints& values) : Object(TupleOf(values)) {}

Object Object::FromBool(bool value) { return Borrow(value ? Py_True : Py_False); }
Object Object::FromInt(int64_t value) { return Steal(PyLong_FromLongLong(value)); }
Object Object::NewList(size_t size) { return Steal(PyList_New(static_cast<Py_ssize_t>(size))); }

void Object::SetListItem(size_t index, const Object& item) const {
  PyList_SetItem(object_, static_cast<Py_ssize_t>(index), NewReference(item));
}

Object Object::Steal(PyObject* object) {
  if (object == nullptr) ThrowRaised();
  Object stolen;
  if (object == Py_None) {
    Py_DECREF(object);
  } else {
    stolen.object_ = object;
  }
  return stolen;
}

Object Object::Borrow(PyObject* object) {
  Object borrowed;
  if (object != Py_None) borrowed.object_ = object;
  Py_XINCREF(borrowed.object_);
  return borrowed;
}

PyObject* Object::get() const { return object_ != nullptr ? object_ : Py_None; }

bool Object::IsInstance(const Object& type) const {
  return Checked(PyObject_IsInstance(get(), type.get())) != 0;
}

Object Object::Type() const { return Steal(PyObject_Type(get())); }

Object Object::Attr(Name name) const { return Steal(PyObject_GetAttr(get(), StringOf(name))); }

bool Object::HasAttr(Name name) const { return PyObject_HasAttr(get(), StringOf(name)) != 0; }

void Object::SetAttr(Name name, const Object& value) const {
  Checked(PyObject_SetAttr(get(), StringOf(name), value.get()));
}

Object Object::Item(const Object& key) const { return Steal(PyObject_GetItem(get(), key.get())); }

void Object::SetItem(const Object& key, const Object& value) const {
  Checked(PyObject_SetItem(get(), key.get(), value.get()));
}

Object Object::operator()(Arguments arguments, Keywords keywords) const {
  return Apply(arguments, keywords);
}

Object Object::Apply(std::span<const Object> arguments, std::span<const Keyword> keywords) const {
  if (!keywords.empty() || arguments.size() > kDirectArguments) {
    return Steal(PyObject_Call(get(), TupleOf(arguments).get(), DictOf(keywords).get()));
  }
  const auto [a, b, c, d, e, f, g, h] = Padded(arguments);
  return Steal(PyObject_CallFunctionObjArgs(get(), a, b, c, d, e, f, g, h, nullptr));
}

Object Object::Method(Name name, Arguments arguments, Keywords keywords) const {
  if (keywords.size() > 0 || arguments.size() > kDirectArguments) {
    return Attr(name).Apply(arguments, keywords);
  }
  const auto [a, b, c, d, e, f, g, h] = Padded(arguments);
  return Steal(PyObject_CallMethodObjArgs(get(), StringOf(name), a, b, c, d, e, f, g, h, nullptr));
}

bool Object::AsBool() const { return Checked(PyObject_IsTrue(get())) != 0; }
int64_t Object::AsInt() const { return Checked(PyLong_AsLongLong(get())); }
double Object::AsDouble() const { return Checked(PyFloat_AsDouble(get())); }

std::string Object::AsString() const {
  const Object text = Steal(PyObject_Str(get()));
  return Steal(PyUnicode_AsEncodedString(text.get(), "utf-8", "replace")).AsBytes();
}

std::string Object::AsBytes() const {
  char* data = nullptr;
  Py_ssize_t size = 0;
  Checked(PyBytes_AsStringAndSize(get(), &data, &size));
  return {data, static_cast<size_t>(size)};
}

Ints Object::AsInts() const {
  const Objects items = Items();
  Ints values;
  values.reserve(items.size());
  for (const Object& item : items) values.push_back(item.AsInt());
  return values;
}

Objects Object::Items() const {
  const bool list = PyList_Check(get());
  const Object sequence = list || PyTuple_Check(get()) ? *this : Steal(PySequence_Tuple(get()));
  Objects items((list ? PyList_Size : PyTuple_Size)(sequence.get()));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) {
    items[i] = Borrow((list ? PyList_GetItem : PyTuple_GetItem)(sequence.get(), i));
  }
  return items;
}

Object Tuple(Arguments items) { return TupleOf(items); }
Object Dict(Keywords items) { return DictOf(items); }

Object MemoryView(void* data, size_t bytes) {
  // PyBUF_WRITE, which the stable ABI's headers name only from Python 3.11 on.
  constexpr int kWritable = 0x200;
  return Object::Steal(
      PyMemoryView_FromMemory(static_cast<char*>(data), static_cast<Py_ssize_t>(bytes), kWritable));
}

const Object& Import(Name module) {
  static auto& modules = *new std::unordered_map<const char*, Object>;
  if (const auto found = modules.find(module.text()); found != modules.end()) return found->second;
  Object imported = Object::Steal(PyImport_ImportModule(module.text()));
  return modules.emplace(module.text(), std::move(imported)).first->second;
}

const Object& Import(Name module, Name attribute) {
  static auto& attributes = *new std::map<std::pair<const void*, const void*>, Object>;
  const std::pair<const void*, const void*> key(module.text(), attribute.text());
  if (const auto found = attributes.find(key); found != attributes.end()) return found->second;
  return attributes.emplace(key, Import(module).Attr(attribute)).first->second;
}

Object Function(Body body) {
  // CPython keeps every kind of function as a PyCFunction, and casts it back by the flags.
  static PyMethodDef definition = {"function",
                                   // NOLINTNEXTLINE(bugprone-casting-through-void)
                                   reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(CallBody)),
                                   METH_FASTCALL, nullptr};
  const Object capsule = Object::Steal(PyCapsule_New(
      new Body(std::move(body)), nullptr, [](PyObject* freed) { delete BodyOf(freed); }));
  return Object::Steal(PyCFunction_NewEx(&definition, capsule.get(), nullptr));
}

PyObject* ReturnToPython(const std::function<Object()>& body) noexcept {
  try {
    return NewReference(body());
  } catch (const Error& error) {
    const Object& exception = error.exception();
    PyErr_Restore(NewReference(exception.Type()), NewReference(exception),
                  PyException_GetTraceback(exception.get()));
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "an unknown C++ exception");
  }
  return nullptr;
}

const char* Error::what() const noexcept {
  if (!text_.empty()) return text_.c_str();
  text_ = "a Python exception that cannot be printed";
  CleanUp([&] {
    text_ = Formatter().defined()
                ? Formatter()({exception_}).AsString()
                : exception_.Type().Attr("__name__").AsString() + ": " + exception_.AsString();
  });
  return text_.c_str();
}

Cause Error::cause() const {
  return static_cast<Cause>(Import("gradgate._tracebacks", "cause_of")({exception_}).AsInt());
}

void Error::SetFormatter(Object formatter) { Formatter() = std::move(formatter); }

void CleanUp(const std::function<void()>& cleanup) noexcept {
  try {
    cleanup();
  } catch (const Interrupted&) {
    CleanUp(cleanup);
    PyErr_SetInterrupt();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is no caller to tell.
  }
}

GilReleased::GilReleased() : state_(PyEval_SaveThread()) {}
GilReleased::~GilReleased() { PyEval_RestoreThread(state_); }

}  // namespace gradgate::py
