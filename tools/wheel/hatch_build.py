"""The build hook that adds the engine, the `gradgate` program and their libraries to the wheel."""

import os
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ENGINE = "_engine.abi3.so"
# `./dev package` has auditwheel verify the wheel and give it the manylinux tag.
TAG = "cp310-abi3-linux_x86_64"
# The ELF section that holds compiled CUDA kernels.
CUDA_SECTION = b".nv_fatbin"

# Hatchling loads this file by its path, so its neighbours cannot be imported by name.
licenses = runpy.run_path(str(HERE / "licenses.py"))
private_libraries = runpy.run_path(str(HERE / "private_libraries.py"))


def _build(destination: Path) -> None:
    """Builds //:dist in a Bazel tree of its own, and leaves no server or tree behind."""
    env = os.environ | {"GRADGATE_OUTPUT_BASE": "wheel-" + destination.parent.name}
    bazel = [str(ROOT / "dev"), "bazel"]
    no_links = "--experimental_convenience_symlinks=ignore"
    try:
        subprocess.run(
            [*bazel, "build", "--config=quiet", no_links, "//:dist"], env=env, check=True
        )
        built = subprocess.check_output([*bazel, "info", "bazel-bin"], env=env, text=True).strip()
        shutil.copytree(Path(built, "dist/gradgate"), destination)
    finally:
        subprocess.run([*bazel, "clean", "--expunge", no_links], env=env, check=False)


class BinariesHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("gradgate has no editable install. Use `./dev run` or `./dev exec`.")
        self._scratch = tempfile.TemporaryDirectory()
        scratch = Path(self._scratch.name)
        built = Path(os.environ.get("GRADGATE_BUILT_PACKAGE", scratch / "built"))
        if "GRADGATE_BUILT_PACKAGE" not in os.environ:
            _build(built)
        prefix = Path((built / "default_python.txt").read_text().strip()).parents[1]

        package = scratch / "gradgate"
        shutil.copytree(built / "engine.libs", package / "engine.libs")
        shutil.copy(built / ENGINE, package)
        program = "bin/gradgate"
        private_libraries["bundle"](
            prefix, built / program, package / program, package / "bin.libs", is_extension=False
        )
        libraries = set(map(private_libraries["original_name"], package.glob("*.libs/*")))
        has_cuda = CUDA_SECTION in (package / ENGINE).read_bytes()
        licenses["collect"](prefix, libraries, scratch / "licenses", has_cuda=has_cuda)

        dist_info = f"gradgate-{self.metadata.version}.dist-info"
        build_data["force_include"] |= {
            str(package): "gradgate",
            str(scratch / "licenses"): f"{dist_info}/licenses/bundled",
        }
        build_data |= {"tag": TAG, "pure_python": False}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
