"""The scan worker."""

from facestream.runtime.stage.loop import StatelessStage, Task
from facestream.runtime.stage.settings import LoadedSettings
from facestream.stages.messages import Candidates, Changes
from facestream.stages.scan import scan
from facestream.transport.queues.pixels import Pixels


class Scan(StatelessStage):
    accepts = (Changes,)

    def apply(self, task: Task, pixels: Pixels, settings: LoadedSettings) -> Candidates:
        assert isinstance(task.envelope.body, Changes)
        return scan(task.envelope.body, pixels, settings.camera, self.cascade(task.transaction, settings))
