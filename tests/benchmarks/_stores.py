import contextlib
import tempfile

from tests.support.fleet import Fleet, Postgres

ENGINES = ("sqlite", "postgres")
# Linux shares the cores between sessions, and in a fleet each process has its own.
APART = {"start_new_session": True}


@contextlib.contextmanager
def fleet_on(engine):
    """With nothing started but PostgreSQL, which has its default settings."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(Postgres()).url if engine == "postgres" else f"{folder}/store.db"
        yield stack.enter_context(Fleet(folder, url))
