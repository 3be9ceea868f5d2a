"""Runs clang-tidy on each C++ source as a cached action, with the flags that compile it."""

load("@prefix//:paths.bzl", "GCC_DIR", "LIBRARIES", "LINTERS")

def _flags(ctx, compilation):
    flags = ctx.actions.args()
    flags.add_all([
        "-std=c++23",
        # The default configuration would search the linters' prefix, which has other libraries.
        "--no-default-config",
        "--gcc-install-dir=" + GCC_DIR,
        "--sysroot={}/x86_64-conda-linux-gnu/sysroot".format(LIBRARIES),
    ])
    flags.add_all(compilation.quote_includes, before_each = "-iquote")
    flags.add_all(compilation.system_includes, before_each = "-isystem")
    flags.add("-isystem", LIBRARIES + "/include")
    flags.add_all(depset(transitive = [compilation.defines, compilation.local_defines]), format_each = "-D%s")
    return flags

def _preamble_impl(ctx):
    header = ctx.file.header
    parsed = ctx.actions.declare_file(ctx.label.name + ".pch")
    compilation = cc_common.create_compilation_context()
    ctx.actions.run(
        executable = LINTERS + "/bin/clang",
        arguments = [_flags(ctx, compilation), "-xc++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", header.path, "-o", parsed.path],
        inputs = [header],
        outputs = [parsed],
        # It holds absolute paths.
        execution_requirements = {"no-cache": "1"},
        mnemonic = "Preamble",
    )
    return [DefaultInfo(files = depset([parsed]))]

preamble = rule(
    doc = "Libraries' headers, parsed once. Parsing them for each source would double the linter's time.",
    implementation = _preamble_impl,
    attrs = {"header": attr.label(allow_single_file = True)},
)

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    compilation = target[CcInfo].compilation_context
    parsed = ctx.file._preamble
    flags = _flags(ctx, compilation).add("-include-pch", parsed)

    sources = getattr(ctx.rule.files, "srcs", [])
    stamps = []
    for source in sources:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}.{}.tidy".format(target.label.name, source.short_path.replace("/", ".")))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config, parsed], transitive = [compilation.headers]),
            outputs = [stamp],
            arguments = [flags],
            command = '{tidy} --quiet --config-file={config} {source} -- "$@" >{stamp} 2>&1 || {{ cat {stamp}; exit 1; }}'.format(
                tidy = LINTERS + "/bin/clang-tidy",
                config = ctx.file._config.path,
                source = source.path,
                stamp = stamp.path,
            ),
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_preamble": attr.label(default = "//tools/bazel:preamble", allow_single_file = True),
    },
)
