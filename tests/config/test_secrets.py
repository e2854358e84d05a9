import os
from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from facestream.config import Config, load, redact
from facestream.config.secrets import conceal_url, expand, expand_url
from facestream.errors import SettingError

TYPED = st.text(st.sampled_from("ab1#%2@/?:&= é!."), min_size=1, max_size=8)
LEAKY = [
    "rtsp://admin:hunter2@10.0.0.1/main",
    "rtsp://admin:12/hunter2@10.0.0.1/main",
    "rtsp://admin:x@y.z/hunter2@10.0.0.1/main",
    "https://hunter2@10.0.0.1/main",
    "http://10.0.0.1/video.cgi?user=admin&pwd=hunter2",
    "http://10.0.0.1/video.cgi?hunter2",
    "http://10.0.0.1/video.cgi?pwd=a&hunter2",
    "rtsp://10.0.0.1/user=admin&password=hunter2&channel=1",
    "rtsp://10.0.0.1/user=admin_password=hunter2_channel=1_stream=0.sdp?real_stream",
]
MISTYPED = [
    "rtsp:/admin:hunter2@10.0.0.1/main",
    "rtsp//admin:hunter2@10.0.0.1/main",
    "admin:hunter2@10.0.0.1/main",
    "rstp://admin:hunter2@10.0.0.1/main",
    "rtsp://admin:hunter2",
    "rtsp://admin:hunter2@10.0.0.1:55a/main",
    "10.0.0.1/video?token=hunter2",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TYPED)
def test_any_password_reaches_the_right_host_however_it_is_given(password):
    def readings(url):
        parts = [urlsplit(candidate) for candidate in expand_url(conceal_url(url, "test", os.environ))]
        assert {(part.hostname, part.port, part.path) for part in parts} == {("10.0.0.1", 554, "/main")}
        return [unquote(part.password) for part in parts]

    os.environ["TEST_PASSWORD"] = password
    assert readings("rtsp://admin:${TEST_PASSWORD}@10.0.0.1:554/main")[0] == password
    assert readings(f"rtsp://admin:{quote(password, safe='')}@10.0.0.1:554/main")[0] == password
    assume("." not in password.partition("@")[2])  # x@a.b/ reads as a host, and has to be escaped
    assert password in readings(f"rtsp://admin:{password}@10.0.0.1:554/main")


def test_an_at_sign_in_the_query_does_not_send_the_password_elsewhere():
    (url,) = expand_url("http://admin:pw@10.0.0.1/video?mail=me@example.com")
    assert urlsplit(url).hostname == "10.0.0.1"


def test_a_variable_in_a_query_is_escaped_only_where_it_must_be_and_then_left_as_typed(monkeypatch):
    monkeypatch.setenv("PW", "a&b #!^")
    assert expand_url("http://10.0.0.1/v?pwd=${PW}&x=1") == [
        "http://10.0.0.1/v?pwd=a%26b%20%23!%5E&x=1",
        "http://10.0.0.1/v?pwd=a&b%20%23!%5E&x=1",
    ]


@pytest.mark.parametrize("url", LEAKY)
def test_a_typed_secret_is_in_no_label_name_or_published_setting_and_can_be_restored(url):
    config = Config().with_sources([url])
    assert "hunter2" not in redact(url) + config.model_dump_json() + repr(config)
    (camera,) = config.cameras.values()
    assert expand(camera.source) == url


def test_a_url_with_no_secret_is_published_as_it_is():
    url = "rtsp://10.0.0.1:554/cam/realmonitor?channel=1&subtype=0"
    assert Config().with_sources([url], "a").cameras["a"].source == url


@pytest.mark.parametrize("url", MISTYPED)
def test_a_mistyped_url_is_refused_without_repeating_it(url, tmp_path, monkeypatch):
    monkeypatch.setenv("WHOLE", url)
    path = tmp_path / "pipeline.yaml"
    with pytest.raises(SettingError) as error:
        Config().with_sources([url])
    assert "hunter2" not in str(error.value) + redact(url)
    for line in (f"source: {url}", "source: ${WHOLE}", f"source:{url}", f"source:{url}: 1", f"fps: {url}"):
        path.write_text(f"cameras:\n  a:\n    {line}\n")
        with pytest.raises(SettingError) as error:
            load(path)
        assert "hunter2" not in str(error.value)


def test_the_secrets_of_sinks_and_of_redis_are_not_published(tmp_path):
    path = tmp_path / "pipeline.yaml"
    path.write_text("""
redis: {url: "redis://:hunter2#@10.0.0.1"}
sinks:
  chat: {type: webhook, url: "https://example.com/hooks/hunter2", secret: hunter2}
  home: {type: mqtt, url: "mqtt://me:hunter2@10.0.0.1"}
""")
    config = load(path)
    assert "hunter2" not in config.model_dump_json() + repr(config)
    assert config.redis.url == "redis://:hunter2%23@10.0.0.1"
    assert expand(config.sinks["chat"].url) == "https://example.com/hooks/hunter2"
