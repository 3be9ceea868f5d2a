"""Runs clang-tidy on each C++ source as a cached action, with the flags that compile it."""

load("@prefix//:paths.bzl", "GCC_DIR", "LIBRARIES", "TOOLS")

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    compilation = target[CcInfo].compilation_context
    flags = ctx.actions.args()
    flags.add_all([
        "-std=c++20",
        # The default configuration would search the tools prefix, which has another protobuf.
        "--no-default-config",
        "--gcc-install-dir=" + GCC_DIR,
        "--sysroot={}/x86_64-conda-linux-gnu/sysroot".format(LIBRARIES),
    ])
    flags.add_all(compilation.quote_includes, before_each = "-iquote")
    flags.add_all(compilation.system_includes, before_each = "-isystem")
    flags.add("-isystem", LIBRARIES + "/include")
    flags.add_all(depset(transitive = [compilation.defines, compilation.local_defines]), format_each = "-D%s")

    sources = getattr(ctx.rule.files, "srcs", [])
    stamps = []
    for source in sources:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}.{}.tidy".format(target.label.name, source.basename))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [compilation.headers]),
            outputs = [stamp],
            arguments = [flags],
            command = '{tidy} --quiet --config-file={config} {source} -- "$@" >{stamp} 2>&1 || {{ cat {stamp}; exit 1; }}'.format(
                tidy = TOOLS + "/bin/clang-tidy",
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
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
