"""A load generator: equally busy cameras that send ready-made JPEGs by XADD."""

import argparse
import threading
import time

import cv2

from benchmarks.scaling.rig import lobby
from facestream.transport.connection.link import TROUBLE, connect
from facestream.transport.streams.inboxes import INBOX_LENGTH

_SLICE_SECONDS = 0.01


class Load(threading.Thread):
    """Sends `rate` pictures a second in all, camera after camera. Each has its own place in `images`."""

    def __init__(self, link, cameras, rate, images, with_ids=False):
        super().__init__(daemon=True)
        self.names = [f"camera{number:03}" for number in range(cameras)]
        self.rate, self.sent = rate, 0
        self._link, self._images, self._with_ids = link, images, with_ids
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        owed, then = 0.0, time.monotonic()
        while not self._stopping.wait(min(_SLICE_SECONDS, 1 / self.rate)):
            now = time.monotonic()
            owed, then = min(owed + self.rate * (now - then), 1 + self.rate / 4), now
            commands = [self._command(self.sent + index) for index in range(int(owed))]
            owed -= len(commands)
            try:
                self._link.gather(commands)
                self.sent += len(commands)
            except TROUBLE:
                self._link.recover()

    def _command(self, number):
        turn, camera = divmod(number, len(self.names))
        image = self._images[(turn + 7 * camera) % len(self._images)]
        fields = ("image", image, "id", turn) if self._with_ids else ("image", image)
        return "XADD", self._link.keys.inbox(self.names[camera]), "MAXLEN", INBOX_LENGTH, "*", *fields


def lobby_jpegs(size=(640, 360)):
    return [cv2.imencode(".jpg", each, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes() for each in lobby(size)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the pipeline's Redis")
    parser.add_argument("--cameras", type=int, default=20)
    parser.add_argument("--fps", type=float, default=10)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with Load(connect(options.url), options.cameras, options.cameras * options.fps, lobby_jpegs()) as load:
        time.sleep(options.seconds)
    print(f"sent {load.sent:,} pictures")


if __name__ == "__main__":
    main()
