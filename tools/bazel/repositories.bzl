"""Exposes the libraries prefix, one interpreter's PyTorch and the CUDA toolkit, if any, as C++ targets."""

def _run(ctx, command, environment = {}):
    result = ctx.execute(command, environment = environment)
    if result.return_code:
        fail("{} failed:\n{}".format(command[0], result.stderr))
    return result.stdout.strip()

def _prefix(ctx, variable):
    return ctx.getenv(variable) or fail("Run Bazel as `./dev bazel`, which sets up the toolchain.")

def _library(name, linkopts, headers = None, **attributes):
    extra = "".join([", {} = {}".format(key, repr(value)) for key, value in attributes.items()])
    if headers:
        extra += ', hdrs = glob(["{}/**/*.h"])'.format(headers)
    return "cc_library(name = {}, linkopts = {}{})\n".format(repr(name), repr(linkopts), extra)

_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

def _prefix_repository_impl(ctx):
    libraries = _prefix(ctx, "GRADGATE_LIBRARIES")

    def flags(*packages):
        return _run(
            ctx,
            [libraries + "/bin/pkg-config", "--libs-only-l"] + list(packages),
            {"PKG_CONFIG_PATH": libraries + "/lib/pkgconfig"},
        ).split(" ")

    # The compiler searches its own prefix for headers, so these targets carry link lines only.
    links = {
        "absl": flags("absl_statusor", "absl_str_format", "absl_synchronization", "absl_random_random", "absl_flat_hash_map", "absl_log", "absl_log_initialize", "absl_check"),
        "crypto": ["-lcrypto"],
        "grpc": ["-lgrpc++_reflection"] + flags("grpc++"),
        "gtest_main": ["-lgmock_main", "-lgmock", "-lgtest"],
        "highway": ["-lhwy"],
        "postgres": ["-lpq"],
        "prometheus": ["-lprometheus-cpp-pull", "-lprometheus-cpp-core"],
        "protobuf": flags("protobuf"),
        "sqlite": ["-lsqlite3"],
        "yaml": ["-lyaml-cpp"],
    }
    search = ["-L{}/lib".format(libraries), "-Wl,-rpath,{}/lib".format(libraries)]
    python = "python" + _run(ctx, [libraries + "/bin/python", "-I", "-c", "import sysconfig; print(sysconfig.get_python_version())"])
    ctx.symlink("{}/include/{}".format(libraries, python), "python")
    headers = ["App", "Argv", "Config", "Encoding", "ExtraValidators", "Formatter", "Option", "Split", "StringTools", "TypeTools", "Validators"]
    ctx.file("cli11.cc", "".join(["#include <CLI/impl/{}_inl.hpp>\n".format(name) for name in headers]))
    ctx.file("BUILD.bazel", _PUBLIC + "".join([
        _library(name, search + ["-Wl,--push-state,--as-needed"] + link + ["-Wl,--pop-state"])
        for name, link in links.items()
    ] + [
        # CLI11's functions, compiled here once and not in each source that includes its header.
        _library("cli11", [], srcs = ["cli11.cc"], defines = ["CLI11_COMPILE"], copts = ["-O0", "-U_FORTIFY_SOURCE"]),
        # The stable ABI of Python 3.10. The interpreter that imports an extension supplies the symbols.
        _library("python", [], headers = "python", includes = ["python"], defines = ["Py_LIMITED_API=0x030A0000"]),
        # For tests that embed the pinned interpreter.
        _library("libpython", search + ["-l" + python], deps = [":python"]),
    ]))
    ctx.file("paths.bzl", "LIBRARIES = {}\nLINTERS = {}\nGCC_DIR = {}\n".format(
        repr(libraries),
        repr(_prefix(ctx, "GRADGATE_LINTERS")),
        repr(_run(ctx, [libraries + "/bin/gcc", "-print-file-name="])),
    ))

prefix_repository = repository_rule(implementation = _prefix_repository_impl)

_DESCRIBE_TORCH = """
import json, os, sys, torch
folder = os.path.dirname(torch.__file__)
def holding(header):
    places = [folder + "/include", sys.prefix + "/include", sys.base_prefix + "/include"]
    return next(place for place in places if os.path.exists(f"{place}/{header}"))
print(json.dumps({
    "lib": os.path.dirname(os.path.realpath(folder + "/lib/libtorch_cpu.so")),
    "include": holding("ATen/ATen.h"),
}))
"""

def _torch_repository_impl(ctx):
    python = ctx.getenv("GRADGATE_BUILD_PYTHON") or _prefix(ctx, "GRADGATE_LIBRARIES") + "/bin/python"
    torch = json.decode(_run(ctx, [python, "-I", "-c", _DESCRIBE_TORCH]).splitlines()[-1])

    # PyTorch's own headers only: a wheel also carries a protobuf, which must not shadow ours.
    for folder in ["ATen", "c10", "caffe2", "fmt", "torch"]:
        if ctx.path(torch["include"] + "/" + folder).exists:
            ctx.symlink(torch["include"] + "/" + folder, "include/" + folder)

    # By path, since the linker would find the prefix's own PyTorch first.
    def link(folder, *names):
        return ["-Wl,-rpath," + folder] + ["{}/lib{}.so".format(folder, name) for name in names]

    ctx.file("BUILD.bazel", _PUBLIC + _library(
        "torch",
        # libtorch.so exports nothing, but loads the CUDA backend where there is one.
        link(torch["lib"], "torch_cpu", "c10") + ["-Wl,--push-state,--no-as-needed", torch["lib"] + "/libtorch.so", "-Wl,--pop-state"],
        headers = "include",
        includes = ["include", "include/torch/csrc/api/include"],
    ))

# Only the example operator and its test twin use it. The product links nothing of PyTorch.
torch_repository = repository_rule(implementation = _torch_repository_impl)

def _cuda_repository_impl(ctx):
    nvcc = ctx.getenv("GRADGATE_NVCC")
    command, linkopts = [], []
    if nvcc:
        # nvcc has no newer standard.
        command = [nvcc, "-std=c++20", "-O3", "-ccbin", _prefix(ctx, "GRADGATE_NVCC_HOST") + "/bin/g++"]

        # Machine code for Ampere and Hopper, and PTX for what comes after.
        command += ["-Xcompiler=-fPIC", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_90,code=compute_90"]
        ctx.file("probe.cu", "#include <string>\n")
        probe = ctx.execute(command + ["--verbose", "-c", "probe.cu"])
        if probe.return_code:
            # buildifier: disable=print
            print("Building without the CUDA kernels, since {} failed:\n{}".format(nvcc, probe.stderr[-500:]))
            command = []
        else:
            # nvcc lists where its libraries are.
            libraries = probe.stderr.split("#$ LIBRARIES=")[1].splitlines()[0]
            linkopts = [word for word in libraries.replace('"', "").split(" ") if word] + ["-lcudart_static", "-ldl", "-lrt"]
    ctx.file("nvcc.bzl", "NVCC = {}\n".format(repr(" ".join(command))))
    ctx.file("BUILD.bazel", _PUBLIC + _library("runtime", linkopts))

cuda_repository = repository_rule(implementation = _cuda_repository_impl)
