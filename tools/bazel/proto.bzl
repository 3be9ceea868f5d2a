"""Compiles .proto files with the prefix's protoc."""

load("@prefix//:paths.bzl", "LIBRARIES")

def proto_cc_library(name, src, imports = [], grpc = False, deps = [], **kwargs):
    """A C++ library of one file's messages and, with `grpc`, its services.

    Args:
      name: The library's name.
      src: The .proto file.
      imports: The .proto files that it imports, directly or not.
      grpc: Whether to generate service code.
      deps: The libraries of `imports`.
      **kwargs: Passed to cc_library.
    """
    stems = [src.removesuffix(".proto") + kind for kind in [".pb"] + ([".grpc.pb"] if grpc else [])]
    plugin = " --grpc_out=$(GENDIR) --plugin=protoc-gen-grpc={}/bin/grpc_cpp_plugin".format(LIBRARIES)
    native.genrule(
        name = name + "_sources",
        srcs = [src] + imports,
        outs = [stem + suffix for stem in stems for suffix in [".h", ".cc"]],
        cmd = "{}/bin/protoc --cpp_out=$(GENDIR){} $(location {})".format(LIBRARIES, plugin if grpc else "", src),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        copts = ["-w"],
        deps = deps + ["@prefix//:protobuf"] + (["@prefix//:grpc"] if grpc else []),
        **kwargs
    )
