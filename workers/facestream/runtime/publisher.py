"""Keeping a pipeline's settings equal to its configuration file."""

import json
import logging
from collections.abc import Callable

from facestream.config import Config, ConfigFile
from facestream.errors import FacestreamError, describe
from facestream.runtime.bundle import bundle
from facestream.transport.connection.link import Link
from facestream.transport.control import members, settings
from facestream.transport.control.members import Member
from facestream.transport.control.settings import Settings

log = logging.getLogger(__name__)

#: After an outage of Redis, every process seems to have gone until its next heartbeat.
TAKE_OVER_BEATS = 8


class Publisher:
    """Publishes `prepare(config)`, and the same of each edit of the file. `prepare` raises to refuse one.

    It waits while the pipeline follows another file. A `guest` publishes only while its run is alone.
    """

    def __init__(
        self,
        link: Link,
        member: Member,
        config: Config,
        file: ConfigFile | None,
        prepare: Callable[[Config], Settings] = bundle,
        *,
        guest: bool = False,
    ) -> None:
        #: The digest of the file, once its settings are the pipeline's. The heartbeat carries it.
        self.file_digest = ""
        #: Why the file is not in force.
        self.problem = ""
        self._link, self._member, self._file, self._prepare, self._guest = link, member, file, prepare, guest
        self._unpublished: Settings | None = prepare(config)
        self._edited, self._beats_to_wait = False, 0

    def poll(self) -> None:
        """Look for an edit. Whatever is wrong with one, it is refused whole."""
        if not (file := self._file):
            return
        before = file.config
        try:
            if file.poll(self._accept):
                self.problem, self._edited = "", True
                if file.config.redis != before.redis:
                    log.warning("%s: the redis section takes effect at the next start", file.path)
        except Exception as error:
            cause = str(error) if isinstance(error, FacestreamError) else f"unexpected {describe(error)}"
            cause = cause if cause.startswith(str(file.path)) else f"{file.path}: {cause}"
            self.problem = f"An edit was refused, and the old settings stay: {cause}"
            log.error("%s; the old settings stay", cause)

    def publish(self) -> Settings | None:
        """Store the settings, if there are new ones and this process may. Returns them if it did."""
        if (new := self._unpublished) is None:
            return None
        if self._guest and not self.is_alone():
            self._unpublished, self.file_digest = None, ""
            return None
        if not self.file_digest and (conflict := self.conflict()):
            if not self.problem:
                log.error("%s; this worker uses the pipeline's settings", conflict)
            self.problem = f"A worker's settings are not in force: {conflict}."
            self._beats_to_wait = TAKE_OVER_BEATS
            return None
        if self._beats_to_wait:
            self._beats_to_wait -= 1
            return None
        settings.publish(self._link, new)
        self._unpublished, self.file_digest = None, self._digest()
        if self._file and not self._file.is_refused:
            if self._edited or self.problem:
                log.info("%s: the new settings are in force", self._file.path)
            self.problem = ""
        return new

    def is_alone(self) -> bool:
        return all(beat.member.run == self._member.run for beat in members.read_heartbeats(self._link)[1])

    def conflict(self) -> str | None:
        """The complaint, if a living process has published another file."""
        if self._file and not self._guest:
            ours = self._digest()
            for beat in members.read_heartbeats(self._link)[1]:
                if beat.file_digest not in ("", ours):
                    return (
                        f"{self._file.path} differs from the file of the pipeline that is running on this "
                        f"Redis (process {beat.pid} on {beat.host}): for a second pipeline give "
                        "--prefix NAME, or to join that one give the same file"
                    )
        return None

    def _accept(self, config: Config) -> None:
        self._unpublished = self._prepare(config)

    def _digest(self) -> str:
        """The same for copies of a file in other folders, and for hosts that run other numbers of workers."""
        if not self._file:
            return ""
        values = self._file.config.model_dump(
            mode="json",
            exclude={"replicas": True, "redis": True, "history": {"pipeline"}},
            exclude_defaults=True,
        )
        folder = json.dumps(f"{self._file.path.absolute().parent}/").removesuffix('"')
        return settings.digest(json.dumps(values, sort_keys=True).replace(folder, '"').encode())
