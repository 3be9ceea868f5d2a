"""The executor. A worker runs this file with the user's interpreter."""

import faulthandler
import gc
import importlib.util
import signal
import sys
from pathlib import Path


def main() -> None:
    # This file is read by whichever interpreter was named, however old.
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(
            f"gradgate needs Python 3.10 or later, and {sys.executable} is"
            f" {sys.version.split()[0]}. Name another interpreter."
        )
    # A crash prints where it happened, and so does a timeout, which the worker signals.
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=False)

    # Import the package that this file is in, and put nothing that lies beside it on the path.
    folder = Path(__file__).parent
    sys.path[:] = [
        entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent
    ]
    spec = importlib.util.spec_from_file_location("gradgate", folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["gradgate"] = package = importlib.util.module_from_spec(spec)
    # Importing PyTorch makes little garbage. Not collecting it saves a tenth of the time.
    gc.disable()
    try:
        spec.loader.exec_module(package)
    except ImportError as error:
        sys.exit(str(error))
    gc.freeze()
    gc.enable()

    import torch

    from gradgate import _engine, _loading

    _engine.serve(_loading.load, str(torch.__version__))


if __name__ == "__main__":
    main()
