"""`facestream web`: the live page of a pipeline whose workers run elsewhere."""

import logging
import os
import signal
import threading

from facestream.cli import options
from facestream.errors import FacestreamError, describe

log = logging.getLogger(__name__)


def web(
    listen: options.WebOption = None,
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
    log_json: options.LogJsonOption = False,
) -> None:
    """Serve the live page, the pipeline's metrics and service discovery. It waits for Redis."""
    options.limit_threads()
    from facestream.runtime.monitoring import logs
    from facestream.transport.connection.link import REFUSALS, TROUBLE, Link
    from facestream.web.server import Page

    logs.configure("web", log_json)
    link = Link(*options.address(redis, prefix, config))
    page = Page(link, listen)
    try:
        link.nodes()
    except TROUBLE as error:
        if isinstance(error, REFUSALS):
            raise link.explain(error) from None
        log.warning("%s; waiting", link.explain(error))
    failures: list[str] = []

    def on_failure(failure: threading.ExceptHookArgs) -> None:
        failures.append(describe(failure.exc_value or Exception()))
        os.kill(os.getpid(), signal.SIGTERM)

    threading.excepthook = on_failure
    stops = {signal.SIGINT, signal.SIGTERM}
    # Before the page's thread starts, so that it inherits this.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    page.start()
    log.info("the live page is at %s", page.url)
    signal.sigwait(stops)
    page.close()
    if failures:
        raise FacestreamError(f"unexpected {failures[0]}")
