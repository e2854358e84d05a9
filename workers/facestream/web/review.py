"""The history, for the page's chart and CSV. The counting is that of `facestream report`."""

import msgspec

from facestream.config import Config
from facestream.errors import SettingError
from facestream.sinks.history import report
from facestream.sinks.history.location import history_file
from facestream.sinks.history.reader import HistoryError, Reader
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.control import settings

#: A month of hours, or over two years of days. Any more would be thinner than a pixel.
MAX_BARS = 800


class Choice(msgspec.Struct, frozen=True, rename={"first": "from", "last": "to"}):
    camera: str
    zone: str = ""  # empty for the whole picture
    by: str = "hour"
    first: str | None = None
    last: str | None = None
    timezone: str | None = None

    def periods(self) -> list[report.Period]:
        return report.periods(self.by, self.first, self.last, self.timezone)


class Chart(msgspec.Struct):
    periods: list[str]
    rows: list[report.Row]  # a period in which the camera did not exist has none


class Review:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._config: Config | None = None

    def history(self) -> Reader:
        """The history that the pipeline's settings name. While Redis is away, the last settings hold."""
        try:
            published = settings.fetch(self._link)
            self._config = published.config if published else self._config or Config()
        except TROUBLE:
            if self._config is None:
                raise
        path = history_file(self._config.history, self._link.keys.prefix)
        if path is None:
            raise HistoryError("The history is turned off in pipeline.yaml.")
        return Reader(path)

    def places(self) -> dict[str, list[str]]:
        with self.history() as history:
            return history.places()

    def chart(self, choice: Choice) -> Chart:
        periods = choice.periods()
        if len(periods) > MAX_BARS:
            raise SettingError(f"That is over {MAX_BARS:,} bars. Choose fewer days, or download the CSV.")
        return Chart([period.label for period in periods], self._rows(choice, periods))

    def csv(self, choice: Choice) -> str:
        return report.as_csv(self._rows(choice, choice.periods()))

    def _rows(self, choice: Choice, periods: list[report.Period]) -> list[report.Row]:
        with self.history() as history:
            return report.rows(history, periods, [choice.camera], [choice.zone])
