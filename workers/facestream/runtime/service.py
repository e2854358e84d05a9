"""Running one worker of any stage, from its start to its end."""

import contextlib
import importlib
import os
import resource
import threading
from collections.abc import Callable

from facestream.runtime.channel import ChildEnd, Message, Retire, Start, Stopping, Update
from facestream.runtime.worker import Worker
from facestream.transport.connection.link import Link

#: A service manager signals a whole run at once. A child gives its supervisor this long to say so, since the
#: last events come out only if the stages stop in their order.
_SIGNAL_GRACE_SECONDS = 2.0


def load(stage: str) -> Callable[[Worker], None]:
    """A stage's main function. Its libraries load now, so that a worker is quick once it has joined."""
    if stage == "feed":
        from facestream.runtime.feed.loop import Feeder

        _allow_many_cameras()
        return lambda worker: Feeder(worker).serve()
    if stage == "sink":
        from facestream.runtime.sink import loop as sink

        return sink.serve
    if stage != "difference":
        importlib.import_module("onnxruntime")
    kind = getattr(importlib.import_module(f"facestream.runtime.stage.{stage}"), stage.title())
    return lambda worker: kind(worker).serve()


def serve_supervised(link: Link) -> None:
    channel = ChildEnd()
    messages = channel.messages()
    start, update = next(messages, None), next(messages, None)
    if not (isinstance(start, Start) and isinstance(update, Update)):
        return  # the supervisor has gone already
    with Worker(link, start.member) as worker:
        run_is_stopping = threading.Event()

        def obey(message: Message) -> None:
            match message:
                case Update(own, secrets):
                    os.environ.update(secrets)
                    worker.own = own
                case Retire():
                    worker.stop()
                case Stopping():
                    run_is_stopping.set()

        def listen() -> None:
            for message in messages:
                obey(message)
            worker.is_last = True
            worker.stop()

        def on_signal() -> None:
            if not run_is_stopping.wait(_SIGNAL_GRACE_SECONDS):
                worker.stop()

        obey(update)
        worker.on_signal = on_signal
        threading.Thread(target=listen, name="channel", daemon=True).start()
        serve = load(start.member.stage)
        channel.say_started()
        if worker.join(wait=True, partitions=start.partitions, check_server=False):
            serve(worker)


def _allow_many_cameras() -> None:
    """Each camera takes a socket or two, and the usual soft limit is 1,024 descriptors."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(65_536, hard) if hard > 0 else 65_536, hard))
