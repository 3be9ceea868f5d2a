"""Lays built files out as they are installed."""

load("@prefix//:paths.bzl", "LIBRARIES")

def _extension_with_libraries_impl(ctx):
    source = ctx.file.extension
    binary = ctx.actions.declare_file(ctx.label.name + "/" + source.basename)
    folder = ctx.actions.declare_directory(ctx.label.name + "/engine.libs")
    ctx.actions.run(
        executable = LIBRARIES + "/bin/python",
        arguments = ["-I", ctx.file._tool.path, LIBRARIES, source.path, binary.path, folder.path],
        inputs = [ctx.file._tool, source],
        outputs = [binary, folder],
        mnemonic = "PrivateLibraries",
    )
    return [DefaultInfo(files = depset([binary, folder]))]

extension_with_libraries = rule(
    doc = "A Python extension with private copies of its libraries, so that any interpreter can import it.",
    implementation = _extension_with_libraries_impl,
    attrs = {
        "extension": attr.label(allow_single_file = True),
        "_tool": attr.label(default = "//tools/wheel:private_libraries.py", allow_single_file = True),
    },
)

def _dist_impl(ctx):
    outputs = []
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            declare = ctx.actions.declare_directory if file.is_directory else ctx.actions.declare_file
            output = declare(ctx.label.name + "/" + folder + file.basename)

            # A copy, not a link: each program finds the other files relative to its real path.
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [output],
                command = 'cp -RLT "$1" "$2"',
                arguments = [file.path, output.path],
                execution_requirements = {"no-cache": "1"},
                mnemonic = "Copy",
            )
            outputs.append(output)
    return [DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs))]

dist = rule(
    implementation = _dist_impl,
    attrs = {"files": attr.label_keyed_string_dict(allow_files = True, doc = "The folder for each target's files.")},
)
