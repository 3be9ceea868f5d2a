"""Collects the licences of the third-party code in the wheel."""

import json
import os
import shutil
import warnings
from pathlib import Path
from typing import Any

# The conda packages whose code is compiled into our own binaries.
HEADER_ONLY = {"cli11", "cpp-httplib", "inja", "libhwy", "nlohmann_json"}
# SQLite is in the public domain.
NO_LICENSE_TEXT = {"libsqlite"}
# Where NVIDIA's installer, Debian packages and wheels put the licence, from the toolkit's root.
CUDA_LICENSES = [
    "EULA.txt",
    "../../share/doc/cuda-cudart-*/copyright",
    "dist-info/nvidia_cuda_runtime-*/licenses/*",
]


def _conda_records(prefix: Path) -> dict[str, Any]:
    records = (json.loads(file.read_text()) for file in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record for record in records}


def _package_texts(record: dict[str, Any]) -> Path:
    return Path(record["extracted_package_dir"], "info/licenses")


def _copy_texts(prefix: Path, records: dict[str, Any], name: str, folder: Path) -> None:
    if name in ("libgcc", "libstdcxx"):
        # These packages have only the exception to the GPL. The linker's has the GPL itself.
        shutil.copytree(prefix / "share/licenses/gcc-libs", folder)
        shutil.copy(next(_package_texts(records["ld_impl_linux-64"]).rglob("COPYING3")), folder)
    elif name not in NO_LICENSE_TEXT:
        shutil.copytree(_package_texts(records[name]), folder)


def _copy_cuda_text(folder: Path) -> None:
    nvcc = os.environ.get("GRADGATE_NVCC") or shutil.which("nvcc") or "nvcc"
    toolkit = Path(nvcc).resolve().parents[1]
    texts = [text for pattern in CUDA_LICENSES for text in toolkit.glob(pattern)]
    if runtime := _conda_records(toolkit).get("cuda-cudart-static"):
        texts += _package_texts(runtime).iterdir()
    if not texts:
        # Enough for one's own use. The release workflow requires the text.
        warnings.warn(f"{toolkit} has no licence text for the CUDA runtime", stacklevel=1)
        return
    folder.mkdir()
    shutil.copy(texts[0], folder)


def collect(prefix: Path, libraries: set[str], folder: Path, *, has_cuda: bool) -> None:
    """Writes an index, and a folder of texts for each package. `libraries` are in `prefix`/lib."""
    records = _conda_records(prefix)
    owners = {file: name for name, record in records.items() for file in record["files"]}
    bundled = sorted(HEADER_ONLY | {owners[f"lib/{library}"] for library in libraries})
    if not all(Path(record["extracted_package_dir"]).exists() for record in records.values()):
        raise FileNotFoundError(
            "The licence texts are in conda's package cache, which has been cleaned."
            f" Delete {prefix} and build again."
        )
    folder.mkdir()
    index = ["gradgate's binaries include these packages, as conda-forge builds them.", ""]
    for name in bundled:
        _copy_texts(prefix, records, name, folder / name)
        index.append(f"{name} {records[name]['version']}: {records[name]['license']}")
    if has_cuda:
        _copy_cuda_text(folder / "cuda-runtime")
        index += ["", "They also include NVIDIA's CUDA runtime, under the CUDA Toolkit's licence."]
    (folder / "README.txt").write_text("\n".join(index) + "\n")
