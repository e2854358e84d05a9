"""However scenes, stills, edits and outages follow each other, every start gets one end."""

from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.config import Camera
from facestream.stages.arbitrate import close
from tests.detection.scenes import Film, scene

PLACES = (90, 130, 56), (130, 130, 56), (380, 120, 64)
ZONES = {"left": ((0, 0), (0.23, 0), (0.23, 1), (0, 1)), "all": ((0, 0), (1, 0), (1, 1), (0, 1))}
ENDS = {"face_left": "face_entered", "zone_left": "zone_entered", "camera_down": "camera_up"}

shows = st.tuples(
    st.sampled_from([(), (0,), (1,), (0, 2), (1, 2)]), st.sampled_from(["video", "still", "wide"])
)
happenings = (
    shows
    | shows
    | st.sampled_from(["down", "new epoch", "dropped frames"])
    | st.sets(st.sampled_from(sorted(ZONES)))
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(happenings, min_size=4, max_size=9))
def test_every_start_event_is_followed_by_exactly_one_end(story):
    timing = {"min_dwell_seconds": 0.2, "track_lifetime_seconds": 0.3}
    film = Film(zones=ZONES, **timing)
    for happening in [((0, 2), "video"), *story, "down"]:
        if isinstance(happening, set):
            film.camera = Camera(zones={name: ZONES[name] for name in happening}, **timing)
        elif isinstance(happening, tuple):
            faces, kind = happening
            picture = scene(*(PLACES[face] for face in faces), size=(560 if kind == "wide" else 480, 270))
            film.show(picture, 6, still=kind == "still")
        elif happening == "dropped frames":
            film.number += 30
        else:
            film.events += close(film.state, "down") if happening == "down" else []
            film.epoch += 1

    begun = set()
    for event in film.events:
        start = ENDS.get(event.type, event.type), event.track_id, event.zone
        assert (start in begun) == (event.type in ENDS), event
        begun ^= {start}
    assert not begun
    assert len({event.id for event in film.events}) == len(film.events) >= 8
