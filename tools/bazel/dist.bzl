"""Lays built files out as they are installed."""

def _dist_impl(ctx):
    outputs = []
    for target, destination in ctx.attr.files.items():
        for file in target.files.to_list():
            path = destination + file.basename if destination.endswith("/") else destination
            output = ctx.actions.declare_file(ctx.label.name + "/" + path)

            # A copy, not a link: each program finds the others relative to its real path.
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [output],
                command = 'cp "$1" "$2"',
                arguments = [file.path, output.path],
                execution_requirements = {"no-cache": "1"},
                mnemonic = "Copy",
            )
            outputs.append(output)
    return [DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs))]

dist = rule(
    implementation = _dist_impl,
    attrs = {"files": attr.label_keyed_string_dict(allow_files = True, doc = "Each target's path, or its folder.")},
)
