"""Each way of carrying video from a real server, and what is trusted on the way."""

import itertools
import socket
import ssl
from contextlib import ExitStack

import pytest

from tests.sources.certificates import certificate
from tests.sources.watching import failure, first
from tests.support.cameras import Mediamtx, http_server, publishing, reply, send_mjpeg
from tests.support.media import difference, ffmpeg, jpeg, scene
from tests.support.servers import free_port

PICTURE = scene((160, 120))
SECURE = ["mjpeg", "hls", "hls with secure segments only", "rtsps", "rtmps"]


class Site:
    """Servers with one certificate, and their URLs by kind."""

    def __init__(self, stack, folder, video, own):
        ffmpeg("-i", video, "-c", "copy", "-hls_time", "0.4", "-hls_list_size", "0", folder / "a.m3u8")

        def respond(request):
            if request.path == "/video":
                return send_mjpeg(request, itertools.repeat(jpeg(PICTURE)))
            reply(request, (folder / request.path[1:]).read_bytes())

        def playlist(request):
            reply(request, (folder / "a.m3u8").read_text().replace("\na", f"\nhttps://{https}/a").encode())

        https = stack.enter_context(http_server(respond, own.server_context()))
        http = stack.enter_context(http_server(playlist))
        rtsps, rtmp, rtmps = (f"127.0.0.1:{free_port()}" for _ in range(3))
        settings = {"rtspsAddress": rtsps, "rtmp": True, "rtmpAddress": rtmp, "rtmpsAddress": rtmps}
        for name in "rtsp", "rtmp":
            settings |= {f"{name}ServerKey": str(own.key), f"{name}ServerCert": str(own.file)}
            settings[f"{name}Encryption"] = "optional"
        server = stack.enter_context(Mediamtx(folder, {"me": "hunter2"}, rtspTransports=["tcp"], **settings))
        stack.enter_context(publishing(server.url(), video))
        self.urls = {
            "mjpeg": f"https://me:hunter2@{https}/video",
            "hls": f"https://me:hunter2@{https}/a.m3u8",
            "hls with secure segments only": f"http://me:hunter2@{http}/live",
            "rtsps": f"rtsps://me:hunter2@{rtsps}/door",
            "rtmps": f"rtmps://{rtmps}/door?user=me&pass=hunter2",
            "rtmp": f"rtmp://{rtmp}/door?user=me&pass=hunter2",
        }


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    authority = certificate(folder, "authority", "DNS:authority.invalid")
    return {
        "authority": authority,
        "self-signed": certificate(folder, "own"),
        "for a name": certificate(folder, "named", "DNS:localhost", authority),
    }


@pytest.fixture(scope="module")
def sites(tmp_path_factory, keys, video):
    with ExitStack() as stack:
        names = "self-signed", "for a name"
        yield {name: Site(stack, tmp_path_factory.mktemp("site"), video, keys[name]) for name in names}


def shows_the_picture(url, **settings):
    (shot,) = first(1, url, **settings)
    return difference(shot.colour(), PICTURE) < 4 and "hunter2" not in shot.source


def test_rtmp_is_read_and_a_refusal_names_its_likely_causes(sites):
    assert shows_the_picture(url := sites["self-signed"].urls["rtmp"])
    assert failure(url.replace("/door", "/nothing")).endswith("check the path and login")


@pytest.mark.parametrize("kind", SECURE)
def test_a_self_signed_camera_is_refused_with_two_remedies_and_each_works(sites, keys, kind):
    url = sites["self-signed"].urls[kind]
    for settings in {}, {"ca_file": str(keys["authority"].file)}:
        reason = failure(url, **settings)
        assert "`ca_file`" in reason
        assert "`verify_tls: false`" in reason
        assert "hunter2" not in reason
    assert shows_the_picture(url, ca_file=str(keys["self-signed"].file))
    assert shows_the_picture(url, verify_tls=False)


@pytest.mark.parametrize("kind", ["mjpeg", "hls", "rtsps", "rtmps"])
def test_the_systems_authorities_are_trusted_but_only_for_the_certificates_own_name(
    sites, keys, kind, monkeypatch
):
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(keys["authority"].file))
    url = sites["for a name"].urls[kind]
    assert shows_the_picture(url.replace("127.0.0.1", "localhost"))
    assert "certificate is for another name" in failure(url)


def test_a_ca_file_that_is_none_and_a_port_without_tls_are_named(sites, video):
    url = sites["self-signed"].urls["rtsps"]
    assert failure(url, ca_file=str(video)).endswith("it holds no certificate in PEM form")
    assert failure(url, ca_file="gone.pem").endswith("gone.pem: No such file or directory")
    plain = sites["self-signed"].urls["hls with secure segments only"]
    assert "speaks TLS" in failure(plain.replace("http:", "https:"))


def test_every_camera_is_reached_directly_whatever_proxy_is_set(sites, keys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "https_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for kind in SECURE:
            assert shows_the_picture(sites["self-signed"].urls[kind], verify_tls=False)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
