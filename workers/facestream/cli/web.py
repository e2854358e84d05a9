"""`facestream web`: the live page of a pipeline whose workers run elsewhere."""

import logging
import signal

from facestream.cli import options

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
    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(
        signal.SIG_BLOCK, stops
    )  # before the page's thread starts, so that it inherits this
    page.start()
    log.info("the live page is at %s", page.url)
    signal.sigwait(stops)
    page.close()
