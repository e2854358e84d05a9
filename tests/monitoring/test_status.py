from facestream.transport.control.members import find_layout
from facestream.transport.control.records import CameraSettings, FeedRecord, pack
from facestream.transport.control.status import read_status


def test_areas_are_read_once_for_a_caller_that_keeps_them_and_follow_an_edit(link):
    layout, kept = find_layout(link), {}
    shard = layout.shard(layout.partition("door"))
    for digest in "old", "new":
        profile = CameraSettings(
            f'{{"zones": {{"{digest}": [[0, 0], [1, 0], [1, 1]]}}}}', "{}", None, b"picture", ""
        )
        link.client.set(shard.blob(digest), pack(profile))
        link.client.hset(shard.gates, "door", pack(FeedRecord(profile=digest)))
        assert list(read_status(link, kept).cameras[0].zones) == [digest]
        link.client.delete(shard.blob(digest))
        assert list(read_status(link, kept).cameras[0].zones) == list(kept) == [digest]
