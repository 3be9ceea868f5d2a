"""From a user's file to its subjects."""

import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from . import _case, _kernelbench, _settings, _state
from ._binding import Binder
from ._make import Make
from ._model import Case, Instance, Setting, Subject


def _import(path: Path) -> ModuleType:
    """Imports the file as a script would be run, or as part of the package that holds it."""
    top, parts = path.parent, [path.stem]
    while (top / "__init__.py").is_file() and top != top.parent:
        top, parts = top.parent, [top.name, *parts]
    for folder in (Path.cwd(), path.parent, top):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    name = ".".join(parts)
    loaded = sys.modules.get(name)
    if loaded is not None and getattr(loaded, "__file__", None) == str(path):
        return loaded
    # Two folders may each have a cases.py.
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        # Compiled afresh: a cached copy can be stale after a quick edit that keeps the size.
        with _settings.importing(name):
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _build(declaration: _case.Declaration, setting: Setting) -> Instance:
    _state.seed_python(setting.seed)
    make = Make(setting)
    call = declaration.builder(make, **setting.sizes)
    if not isinstance(call, _case.Call):
        raise TypeError(
            f"{declaration.name} must return a gradgate.Call, not {type(call).__name__}"
        )
    return Binder(call, make, setting.training).bind(setting.variant)


def _declarations(module: ModuleType) -> list[_case.Declaration]:
    """The cases that the file defines, or declares through a helper, or imports by name."""
    named = {id(value) for value in vars(module).values()}
    found = [d for d in _case.declared if d.module == module.__name__ or id(d.builder) in named]
    return found or _kernelbench.declarations(module)


def load(path: str) -> list[Subject]:
    subjects: dict[str, Subject] = {}
    seen = set()
    module = _import(Path(path).resolve())
    for declaration in _declarations(module):
        name, _, case_name = declaration.name.partition("/")
        if (name, case_name or "default") in seen:
            raise ValueError(
                f"two cases are named {declaration.name}; give one another, with name="
            )
        seen.add((name, case_name or "default"))
        subject = subjects.setdefault(name, Subject(name, [], declaration.dtypes))
        if subject.dtypes != declaration.dtypes:
            usual = _case.CHECKED_DTYPES[:3]
            subject.dtypes = list(
                dict.fromkeys([*(subject.dtypes or usual), *(declaration.dtypes or usual)])
            )
        subject.cases.append(
            Case(
                functools.partial(_build, declaration),
                case_name or "default",
                declaration.sizes,
                declaration.dtypes,
                declaration.devices,
                declaration.raises,
                declaration.known_issues,
                declaration.checks,
                functools.partial(_settings.enter, module.__name__),
            )
        )
    return list(subjects.values())
