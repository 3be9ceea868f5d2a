"""The native Python rules, under the name that Bazel loads them by."""

py_binary = native.py_binary
py_library = native.py_library
py_test = native.py_test
