"""`./dev bench [NAME...]`: runs the modules of this folder, each of which prints its figures."""

import importlib
import pkgutil
import sys
from pathlib import Path

names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
names = [name for name in names if not name.startswith("_")]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(names)}")
for name in sys.argv[1:] or names:
    print(f"== {name}", flush=True)
    importlib.import_module(f"tests.benchmarks.{name}").main()
