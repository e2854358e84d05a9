"""Which cameras a feeder should have open, and with which settings."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from facestream.config import Camera, check_name
from facestream.errors import SettingError
from facestream.runtime.feed import pictures
from facestream.transport.control.leases import Leases, Pool
from facestream.transport.control.settings import Settings, digest
from facestream.transport.streams.inboxes import Discovery, restrain

if TYPE_CHECKING:
    from facestream.runtime.worker import Worker

log = logging.getLogger(__name__)

#: An edit of one of these gives another picture, so the camera's tracks end. No other edit ends them.
_VIEW_SETTINGS = {"source", "loop", "profile", "rotate", "aspect", "start", "start_pattern"}


@dataclass(frozen=True)
class Plan:
    """What a feeder is to do for one camera."""

    camera: Camera
    settings: Settings
    listed: bool = False  # it is one of the pipeline's cameras by name
    is_own: bool = False  # it is a source of this feeder's command
    run: str = ""  # the supervisor that waits for this file's lines

    @cached_property
    def blobs(self) -> dict[str, bytes]:
        return self.settings.camera_blobs(self.camera, self.run)

    @cached_property
    def digest(self) -> str:
        return next(iter(self.blobs))

    @cached_property
    def job(self) -> str:
        """A feeder carries on from another that had the same job."""
        return digest(f"{self.camera.model_dump_json(include=_VIEW_SETTINGS)} {self.run}".encode())


class Plans(NamedTuple):
    mine: dict[str, Plan]
    known: dict[str, Plan]  # whichever feeder has them


class Assignment:
    """The pipeline's cameras are shared among its feeders, and a command's sources among that command's."""

    def __init__(self, worker: "Worker") -> None:
        self.plans = Plans({}, {})
        self._worker = worker
        self._own_leases = Leases(worker.link, f"feed:{worker.member.run}")
        self._discovery = Discovery(worker.link)
        self._inboxes: set[bytes] = set()
        self._refused: set[bytes] = set()

    def discover(self) -> bool:
        """Look for inboxes, and say whether there is a new one."""
        if not self._worker.member.shared:
            return False
        before, self._inboxes = self._inboxes, self._discovery.step()
        return not self._inboxes <= before

    def update(self) -> bool:
        """Returns whether anything has changed."""
        worker, me, own = self._worker, self._worker.member, self._worker.own
        known: dict[str, Plan] = {}
        mine: set[str] = set()
        if me.shared:
            settings = worker.settings
            known = {
                name: Plan(camera, settings, listed=True) for name, camera in settings.config.cameras.items()
            }
            known |= dict.fromkeys(self._discovered(settings), Plan(settings.config.defaults, settings))
            mine = worker.leases.claim(me.id, *self._by_site(known))
        if own and (cameras := own.config.cameras):
            for name, camera in cameras.items():
                known[name] = Plan(camera, own, is_own=True, run="" if camera.live else me.run)
            peers = [peer.id for peer in worker.peers() if peer.run == me.run]
            mine -= cameras.keys()
            mine |= (
                self._own_leases.claim(me.id, (dict.fromkeys(cameras, 1), peers)) if me.run else set(cameras)
            )
        if any(known[name].camera.kind == "redis" for name in mine):
            pictures.start()
        old = self.plans.known
        # Plans that stay are kept, with what they have worked out.
        known = {name: old[name] if _is_same(old.get(name), plan) else plan for name, plan in known.items()}
        changed = mine != self.plans.mine.keys() or known.keys() != old.keys()
        changed = changed or any(plan is not old[name] for name, plan in known.items())
        self.plans = Plans({name: plan for name, plan in known.items() if name in mine}, known)
        return changed

    def _by_site(self, plans: dict[str, Plan]) -> Iterator[Pool]:
        feeders = defaultdict(list)
        for peer in self._worker.peers():
            if peer.shared:
                feeders[peer.site].append(peer.id)
        # A camera without a site goes to a feeder without one, if there is any.
        feeders[""] = feeders[""] or [feeder for site in feeders.values() for feeder in site]
        sites: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for name, plan in plans.items():
            sites[plan.camera.site or ""][name] = 1
        return ((names, feeders[site]) for site, names in sites.items())

    def _discovered(self, settings: Settings) -> list[str]:
        """Inboxes of unlisted cameras, up to the limit. Those that have a feeder keep their place."""
        config, stem, own = settings.config, self._discovery.stem, self._worker.own
        names, refused = [], {}
        for key in self._inboxes:
            try:
                name = check_name(key.removeprefix(stem).decode())
            except (UnicodeDecodeError, SettingError):
                refused[key] = "a camera's name is 1 to 100 printable characters, in UTF-8"
                continue
            if (own and name in own.config.cameras) or config.camera(name).source:
                refused[key] = "that camera has a source"
            elif name not in config.cameras:
                names.append(name)
        limit = config.limits.max_discovered_cameras
        leased = self._worker.leases.owners() if len(names) > limit else {}
        names.sort(key=lambda name: (name not in leased, name))
        for name in names[limit:]:
            refused[stem + name.encode()] = f"limits.max_discovered_cameras is {limit}"
        for key in sorted(refused.keys() - self._refused)[:3]:
            log.warning("%.150s is not read: %s", key.decode(errors="replace"), refused[key])
        self._refused = set(refused)
        restrain(self._worker.link, refused)
        return names[:limit]


def _is_same(old: Plan | None, new: Plan) -> bool:
    return old is not None and old.settings is new.settings and old.camera is new.camera
