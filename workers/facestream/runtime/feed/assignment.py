"""Which cameras a feeder should have open."""

import logging
from collections import defaultdict

from facestream.config import check_name
from facestream.errors import SettingError
from facestream.runtime.feed.plan import Plan
from facestream.runtime.worker import Worker
from facestream.transport.control.leases import Leases, balance
from facestream.transport.control.settings import Settings
from facestream.transport.streams.inboxes import Discovery, restrain

log = logging.getLogger(__name__)


class Roster:
    """`own` are sources from a command line: only the feeders of that command share them."""

    def __init__(self, worker: Worker, own: Settings | None) -> None:
        self._worker = worker
        run = worker.member.run
        cameras = own.config.cameras if own else {}
        self.own = {
            name: Plan(camera, own, "" if camera.live else run) for name, camera in cameras.items() if own
        }
        #: The pipeline's cameras, whichever feeder has them.
        self.shared: dict[str, Plan] = {}
        #: This feeder's cameras.
        self.plans: dict[str, Plan] = {}
        self._leases = Leases(worker.link, "feed")
        self._own_leases = Leases(worker.link, f"feed:{run}")
        self._discovery = Discovery(worker.link)
        self._inboxes: set[bytes] = set()
        self._refused: set[bytes] = set()

    def discover(self) -> bool:
        """Look for inboxes, and say whether there is a new one."""
        if not self._worker.member.shared:
            return False
        before, self._inboxes = self._inboxes, self._discovery.step()
        return not self._inboxes <= before

    def update(self) -> None:
        plans = self._share() if self._worker.member.shared else {}
        member, names = self._worker.member, set(self.own)
        if self.own and member.run:
            peers = [peer.id for peer in self._worker.peers() if peer.run == member.run]
            owners = balance(self._own_leases.read(), dict.fromkeys(self.own, 1), peers)
            names = self._own_leases.settle(owners, member.id)
        self.plans = plans | {name: plan for name, plan in self.own.items() if name in names}

    def _share(self) -> dict[str, Plan]:
        worker, before = self._worker, self._leases.read()
        settings = worker.settings
        cameras = settings.config.cameras | dict.fromkeys(self._discovered(before), settings.config.defaults)
        old = self.shared
        self.shared = {
            name: old[name] if name in old and old[name].settings is settings else Plan(camera, settings)
            for name, camera in cameras.items()
        }
        sites: defaultdict[str, dict[str, int]] = defaultdict(dict)
        feeders = defaultdict(list)
        for peer in worker.peers():
            if peer.shared:
                feeders[peer.site].append(peer.id)
        # A camera without a site goes to a feeder without one, if there is any.
        feeders[""] = feeders[""] or [feeder for site in feeders.values() for feeder in site]
        for name, camera in cameras.items():
            sites[camera.site or ""][name] = 1
        owners: dict[str, str] = {}
        for site, names in sites.items():
            owners |= balance(before, names, feeders[site])
        mine = self._leases.settle(owners, worker.member.id)
        return {name: plan for name, plan in self.shared.items() if name in mine}

    def _discovered(self, leased: dict[str, str]) -> list[str]:
        """Inboxes of unlisted cameras, up to the limit. Those that have a feeder keep their place."""
        config, stem = self._worker.config, self._discovery.stem
        names, refused = [], {}
        for key in self._inboxes:
            try:
                name = check_name(key.removeprefix(stem).decode())
            except (UnicodeDecodeError, SettingError):
                refused[key] = "a camera's name is 1 to 100 printable characters, in UTF-8"
                continue
            if name in self.own or config.camera(name).source:
                refused[key] = "that camera has a source"
            elif name not in config.cameras:
                names.append(name)
        names.sort(key=lambda name: (name not in leased, name))
        limit = config.limits.max_discovered_cameras
        for name in names[limit:]:
            refused[stem + name.encode()] = f"limits.max_discovered_cameras is {limit}"
        for key in sorted(refused.keys() - self._refused)[:3]:
            log.warning("%.150s is not read: %s", key.decode(errors="replace"), refused[key])
        self._refused = set(refused)
        restrain(self._worker.link, refused)
        return names[:limit]
