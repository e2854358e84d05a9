"""Running one worker of any stage, from its start to its end."""

import contextlib
import importlib
import resource
from collections.abc import Callable

from facestream.config import ConfigFile
from facestream.errors import SettingError
from facestream.runtime.orders import on_dismissal, read_orders
from facestream.runtime.worker import Worker
from facestream.transport.connection.link import Link
from facestream.transport.control.settings import Settings


def load(stage: str, own: Settings | None = None) -> Callable[[Worker], None]:
    """A stage's main function. Its libraries load now, so that a worker is quick once it has joined."""
    if stage == "feed":
        from facestream.runtime.feed.loop import Feeder

        _allow_many_cameras()
        return lambda worker: Feeder(worker, own).serve()
    if stage == "sink":
        from facestream.runtime.sink import loop as sink

        return sink.serve
    if stage != "difference":
        importlib.import_module("onnxruntime")
    if stage == "arbitrate":
        from facestream.runtime.stage.arbitrate import Arbiter

        return lambda worker: Arbiter(worker).serve()
    from facestream.runtime.stage import steps

    step = steps.Difference if stage == "difference" else steps.Scan if stage == "scan" else steps.Verify
    return lambda worker: step(worker).serve()


def serve_supervised(link: Link) -> None:
    orders, file = read_orders(), None
    if orders.config_path:
        # If the file is bad just now, the supervisor has said so, and has passed the passwords on.
        with contextlib.suppress(SettingError):
            file = ConfigFile(orders.config_path)
    with Worker(link, orders.member, file=file) as worker:

        def dismiss() -> None:
            worker.is_last = True
            worker.stop()

        worker.own = orders.own
        on_dismissal(dismiss)
        serve = load(orders.member.stage, orders.own)
        if worker.join(wait=True, partitions=orders.partitions, check_server=False):
            serve(worker)


def _allow_many_cameras() -> None:
    """Each camera takes a socket or two, and the usual soft limit is 1,024 descriptors."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(65_536, hard) if hard > 0 else 65_536, hard))
