"""The verify worker."""

from facestream.runtime.stage.loop import StatelessStage, Task
from facestream.runtime.stage.settings import LoadedSettings
from facestream.stages.messages import Candidates, Verdicts
from facestream.stages.verify import verify
from facestream.transport.queues.pixels import Pixels
from facestream.transport.queues.routing import PIXEL_LIFETIMES


class Verify(StatelessStage):
    accepts = (Candidates,)
    patience = PIXEL_LIFETIMES  # most of the frame's cost is already paid

    def apply(self, task: Task, pixels: Pixels, settings: LoadedSettings) -> Verdicts:
        assert isinstance(task.envelope.body, Candidates)
        return verify(task.envelope.body, pixels, settings.camera, self.cascade(task.transaction, settings))
