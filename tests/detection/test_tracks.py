"""Differencing, tracks and events, on scenes whose truth is known."""

import cv2
import msgspec
import numpy as np
import pytest

from facestream.config import Camera
from facestream.detector.settings import Method
from facestream.detector.spots import to_logit
from facestream.stages import tracks
from facestream.stages.arbitrate import CameraState, close
from facestream.stages.difference import Differencer
from tests.detection.scenes import Film, is_at, scene

FACE = 200, 130, 56
LEFT_HALF = (0, 0), (0.5, 0), (0.5, 1), (0, 1)


def veiled(x=FACE[0]):
    """FACE with its chin painted over, which lowers its score to between 0.6 and 0.95."""
    picture = scene(FACE)
    picture[138:170, 185:240] = 150
    return np.roll(picture, x - FACE[0], axis=1)


def walk(film, start, end, step=10):
    for x in range(start, end, step if end > start else -step):
        film.show(scene((x, 130, 56)))


def test_a_face_that_enters_and_freezes_for_two_minutes_is_one_unbroken_track():
    film = Film()
    film.show(scene(), 5)
    walk(film, -40, 200)
    film.show(scene(FACE), 1200)
    assert film.tracks() == {1}
    assert all(is_at(result.faces[0].box, *FACE) for result in film.results[-1190:])
    assert film.happened() == ["face_entered"]
    assert film.searches(since=40) <= 31


def test_a_face_that_is_still_from_the_first_frame_is_one_unbroken_track():
    film = Film()
    film.show(scene(FACE), 100)
    assert [[face.track for face in result.faces] for result in film.results] == [[1]] * 100
    assert film.happened() == ["face_entered"]


def test_a_face_that_crosses_gives_one_start_and_one_end():
    film = Film()
    walk(film, -40, 540)
    film.show(scene(), 30)
    assert film.happened() == ["face_entered", "face_left"]
    entered, left = film.events[1:]
    assert (left.track_id, left.reason) == (entered.track_id, "lost")
    assert 4 < left.duration < 5.2
    assert left.best_score >= entered.score
    assert not any(result.faces for result in film.results[-28:])


def test_the_light_coming_on_as_a_face_enters_costs_one_whole_search():
    film = Film()
    film.show(scene(wall=20), 10)
    film.show(scene(FACE), 4)
    assert is_at(film.results[-1].faces[0].box, *FACE)
    film.show(scene(FACE), 20)
    assert film.searches(since=10) == 2  # the other is this camera's first refresh


@pytest.mark.parametrize("nuisance", ["noise", "rain", "clock", "shake"])
def test_a_restless_scene_is_searched_no_more_often_than_the_interval(nuisance):
    random, film = np.random.default_rng(0), Film()
    wall = cv2.resize(
        random.integers(60, 200, (9, 16), np.uint8), (480, 270), interpolation=cv2.INTER_NEAREST
    )
    for tick in range(60):
        picture = wall.copy()
        if nuisance == "noise":
            picture = (picture + random.normal(0, 8, picture.shape)).clip(0, 255).astype(np.uint8)
        elif nuisance == "rain":
            for x, y in random.integers(0, (480, 270), (80, 2)).tolist():
                cv2.line(picture, (x, y), (x + 3, y + 25), 255)
        elif nuisance == "clock":
            cv2.putText(picture, f"12:00:{tick:02}", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
        else:
            picture = np.roll(picture, random.integers(-4, 5, 2), axis=(0, 1))
        film.show(picture)
    assert film.searches() <= (2 if nuisance == "noise" else 20)
    assert film.happened() == []
    if nuisance == "clock":
        assert sum(changes.region[3] > 50 for changes in film.changes if changes.region) == 2


def test_a_face_like_texture_lit_once_leaves_no_track_and_no_event():
    film = Film()
    film.show(scene(), 9)
    assert film.show(scene(FACE))
    film.show(scene(), 4)
    assert not any(result.faces for result in film.results[10:])
    assert film.state.tracks == []
    assert film.happened() == []


def test_a_masked_poster_is_never_reported_and_its_neighbour_is():
    film = Film(masks=[LEFT_HALF])
    (face,) = film.show(scene(FACE, (380, 130, 56)), 50)
    assert is_at(face.box, 380, 130, 56)
    assert film.tracks() == {1}


def test_a_track_survives_a_short_occlusion_and_not_a_long_one():
    film = Film()
    for hidden_frames in 0, 12, 30:
        if hidden_frames:
            assert not film.show(scene(), hidden_frames)
        film.show(scene(FACE), 12)
    assert film.happened() == ["face_entered", "face_left", "face_entered"]
    assert film.tracks() == {1, 2}


def test_a_visit_shorter_than_the_minimum_dwell_is_in_results_and_is_no_event():
    film = Film(min_dwell_seconds=2)
    assert film.show(scene(FACE), 15)
    film.show(scene(), 30)
    assert film.happened() == []


def test_two_faces_keep_their_own_tracks_as_they_pass():
    film = Film()
    for x in range(60, 420, 10):
        faces = film.show(scene((x, 70, 44), (480 - x, 200, 44)))
    assert len(film.tracks()) == 2
    assert {face.track: face.box[1] < 135 for face in faces} == {
        face.track: face.box[1] < 135 for face in film.results[0].faces
    }


def test_a_zone_is_entered_and_left_as_often_as_the_face_does_so():
    film = Film(zones={"porch": LEFT_HALF})
    walk(film, 100, 380)
    walk(film, 380, 100)
    film.events += close(film.state, "removed")
    ends = [(event.type, event.reason) for event in film.events if event.reason]
    assert film.happened()[:4] == ["face_entered", "zone_entered", "zone_left", "zone_entered"]
    assert ends == [
        ("zone_left", "moved_out"),
        ("zone_left", "removed"),
        ("face_left", "removed"),
        ("camera_down", "removed"),
    ]
    assert len({event.id for event in film.events}) == len(film.events)
    assert close(film.state, "removed") == []


def test_a_new_epoch_ends_the_old_tracks_and_reuses_no_id():
    film = Film()
    film.show(scene(FACE), 10)
    film.epoch, film.number = 1, 0
    film.show(scene(FACE), 10)
    assert film.happened() == ["face_entered", "face_left", "camera_down", "face_entered"]
    assert film.events[2].reason == "restarted"
    assert film.events[1].track_id != film.events[5].track_id is not None


def test_a_face_that_left_in_dropped_frames_leaves_no_ghost():
    film = Film()
    film.show(scene(FACE), 10)
    kept = msgspec.msgpack.encode(film.state)
    film.show(scene(), 5)  # difference saw these frames, and arbitrate never did
    film.state = msgspec.msgpack.decode(kept, type=CameraState)
    assert not film.show(scene())


def test_a_track_and_its_box_follow_a_change_of_size():
    film = Film()
    film.show(scene(FACE), 10)
    (face,) = film.show(cv2.resize(scene(FACE), None, fx=1.5, fy=1.5), 3)
    assert face.track == 1
    assert is_at(face.box, 300, 195, 84)


def test_a_given_background_hides_what_is_in_it():
    poster = 380, 130, 56
    film = Film(background=scene(poster))
    assert not film.show(scene(poster), 50)
    assert film.searches() == 0
    (face,) = film.show(scene(poster, (120, 130, 56)), 5)
    assert is_at(face.box, 120, 130, 56)


def test_with_differencing_off_every_search_is_whole():
    film = Film(differencing=False)
    film.show(scene(), 9)
    assert [changes.region for changes in film.changes if changes.region] == [(0, 0, 240, 135)] * 3


def test_stills_sent_with_an_id_each_get_their_own_faces():
    film = Film()
    for faces in [FACE], [], [(380, 100, 40), (90, 150, 60)], [FACE], [FACE], [FACE], []:
        found = film.show(scene(*faces), still=True)
        assert len(found) == len(faces)
        assert all(any(is_at(face.box, *place) for face in found) for place in faces)


@pytest.mark.parametrize("scan", ["region", "exhaustive"])
def test_the_dense_scans_run_as_stages_too(scan):
    (face,) = Film(method=Method(scan=scan)).show(scene(FACE), 3)
    assert is_at(face.box, *FACE)


def test_a_frame_too_small_for_any_face_gives_an_empty_result():
    assert Film().show(np.zeros((3, 5), np.uint8), 2) == []


def test_a_differencer_restored_from_anothers_memory_goes_on_as_that_one_would():
    steady, handed_on = Film(), Film()
    for x in range(-40, 400, 7):
        for film in steady, handed_on:
            film.show(scene((x, 130, 56)))
        saved, handed_on.differencer = handed_on.differencer.save(), Differencer(handed_on.camera)
        handed_on.differencer.restore(saved)
    assert handed_on.changes == steady.changes


def test_a_frame_with_no_track_and_no_search_due_is_never_read():
    film = Film()
    film.show(scene(), 9)
    assert film.read == {0, 3, 6}


def test_a_dark_face_is_followed_as_closely_as_a_bright_one():
    film = Film()
    for x in range(100, 300, 4):
        (face,) = film.show(scene((x, 130, 56)) // 5)
        assert abs(face.box[0] + face.box[2] / 2 - x) < 10


def test_a_near_miss_is_in_no_result_and_is_followed_until_it_clears_before_the_next_search():
    # This threshold lies between the scores of the veiled face and the bare one.
    film = Film(threshold=0.9)
    assert not film.show(veiled())
    assert [track.is_suspect for track in film.state.tracks] == [True]
    (face,) = film.show(scene((208, 130, 56)))
    assert (face.track, film.searches()) == (1, 1)


def test_a_doubtful_face_counts_once_it_has_moved_and_is_kept_when_it_rests(monkeypatch):
    monkeypatch.setattr(tracks, "CLEAR", 6)  # above any score of the veiled face
    film = Film(threshold=0.3)
    assert not film.show(veiled(), 100)
    for x in range(204, 232, 4):
        film.show(veiled(x))
    assert film.show(veiled(232), 100)
    assert (film.tracks(), film.happened()) == ({1}, ["face_entered"])


def test_a_face_that_is_gone_is_in_no_result_from_that_frame_on():
    film = Film()
    film.show(scene(FACE), 10)
    assert not film.show(scene())


def test_a_pause_between_two_recordings_ends_the_visit():
    film = Film()
    for start, x in (1e9, 200), (1e9 + 7200, 216):
        for tenth in range(12):
            film.show(scene((x, 130, 56)), at=start + tenth / 10)
    assert film.happened() == ["face_entered", "face_left", "camera_down", "face_entered"]
    assert film.events[2].duration < 2


def test_a_near_miss_that_never_clears_is_forgotten():
    film = Film(threshold=0.9)
    film.show(veiled(), 8)
    assert (film.tracks(), film.state.tracks, film.state.next_track) == (set(), [], 1)


def test_video_needs_a_higher_score_than_a_still_unless_one_threshold_is_given():
    assert (Camera().picture_threshold, Camera().video_threshold) == (0.5, 0.6)
    assert (Camera(threshold=0.3).picture_threshold, Camera(threshold=0.3).video_threshold) == (0.3, 0.3)


def test_a_face_that_comes_back_as_a_near_miss_keeps_its_track():
    film = Film(threshold=0.97)
    film.show(scene(FACE), 10)
    film.show(scene(), 8)
    film.show(veiled(272))
    assert [track.is_suspect for track in film.state.tracks] == [False, True]
    film.show(scene((278, 130, 56)), 30)
    assert (film.tracks(), film.happened()) == ({1}, ["face_entered"])


def test_a_still_face_that_is_narrowly_missed_once_is_looked_at_again():
    film = Film()
    film.show(scene(FACE), 10)
    film.state.tracks[0].miss(0.1)
    assert film.show(scene(FACE))
    film.show(scene(FACE), 50)
    assert film.happened() == ["face_entered"]


def test_a_still_gets_no_credit_for_the_face_in_the_one_before():
    film = Film(threshold=0.99)
    assert film.show(scene(FACE), 4, still=True)
    assert not film.show(veiled(), still=True)


@pytest.mark.parametrize("method", [{"merge_count": 2}, {"scan": "region"}, {"arbitration": "or"}])
def test_a_near_miss_is_not_followed_where_one_look_does_not_make_a_face(method):
    film = Film(method=Method(**method), threshold=0.99)
    for picture in veiled(), scene(FACE):
        film.epoch += 1
        film.show(picture)
        assert not any(track.is_suspect and track.score < to_logit(0.99) for track in film.state.tracks)


def test_without_pixels_to_follow_on_a_track_is_kept():
    film = Film()
    film.show(scene(FACE), 10)
    (face,) = film.show(scene(FACE), 25, follow=False)
    assert face.track == 1


def test_what_is_stored_of_a_large_face_is_no_picture():
    film = Film()
    film.show(scene((240, 130, 150)), 3)
    assert [len(track.patch) for track in film.state.tracks] == [36]
