"""Serving from a real redis-server."""

import shutil
import signal
import time

import pandas as pd
import pytest

from steelyard import pipeline
from steelyard.core.settings import OnlineSettings, Settings, read_toml
from steelyard.core.workspace import Workspace
from steelyard.serving import Client
from tests.servers import RedisServer
from tests.serving.building import on_redis, publish

LOOKUPS = ("/v1/companies/plain/features", "/v1/companies/plain/score", "/v1/rankings", "/", "/readyz")


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


def test_a_serving_machine_needs_the_setting_and_the_model_alone(own, served, redis_url, http, tmp_path):
    workspace, machine = on_redis(own, redis_url), Workspace(tmp_path / "machine")
    shutil.copy(workspace.settings_file, machine.root)
    client, original = Client(machine.root), Client(served)
    pd.testing.assert_frame_equal(client.features(), original.features())
    pd.testing.assert_frame_equal(client.ranking(), original.ranking())
    assert "is missing or damaged" in client.explain("plain").notes[0]

    shutil.copytree(workspace.models, machine.models)
    found = client.explain("plain")
    assert [one.effect for one in found.drivers] == [one.effect for one in original.explain("plain").drivers]
    assert "No trail" in found.notes[0] and found.drivers[0].trail is None
    api = http(Workspace(machine.root))
    assert {api.get(path).status_code for path in (*LOOKUPS, "/company?id=plain")} == {200}
    assert {path.name for path in machine.root.iterdir()} == {"steelyard.toml", "models"}


def test_redis_down_is_a_quick_503_and_recovery_needs_no_restart(own, server, http):
    workspace = on_redis(own, server.url)
    api = http(workspace)

    def codes(paths=LOOKUPS):
        answers = [api.get(path) for path in paths]
        assert not any(server.PASSWORD in answer.text for answer in answers)
        return {answer.status_code for answer in answers}

    server.client.save()
    server.stop()
    assert codes() == {503} and codes(["/healthz", "/metrics"]) == {200}
    server.start()
    assert codes() == {200}
    server.stop()
    server.start()  # behind the application's back, which now holds dead connections
    assert codes() == {200}

    server.process.send_signal(signal.SIGSTOP)
    started = time.monotonic()
    assert codes(LOOKUPS[:1]) == {503} and time.monotonic() - started < 10
    server.process.send_signal(signal.SIGCONT)
    assert codes() == {200}

    server.client.flushall()
    assert codes() == {503}
    publish(workspace, "2024-07")
    assert codes() == {200}


def test_the_password_is_in_no_message_and_no_other_file(own, server, cli):
    workspace = on_redis(own, server.url)
    server.client.set("another program's", "kept")
    publish(workspace, "2024-08")
    pipeline.score(workspace=workspace)
    assert server.client.get("another program's") == b"kept"
    files = (path for path in workspace.root.rglob("*") if path.is_file())
    assert [path.name for path in files if server.PASSWORD.encode() in path.read_bytes()] == [
        "steelyard.toml"
    ]
    assert server.PASSWORD not in repr(workspace.settings) + workspace.settings.model_dump_json()

    place = f"127.0.0.1:{server.port}"
    for url in (
        f"redis://:hidden@{place}",
        f"redis://{place}/0?password=hidden",
        f"redis://:hidden@{place}/0?colour=red",
        f"redis://:hidden@{place}/first",
        f"redis://:hidden/1@{place}",
        "redis://:hidden@127.0.0.1:port",
        f"http://:hidden@{place}",
    ):
        workspace.settings_file.write_text(f'[online]\nurl = "{url}"')
        code, output, error = cli("score", "--workspace", workspace.root)
        assert code == 1 and "online" in error and "hidden" not in output + error, url


def test_a_copy_does_not_publish_over_its_original_but_a_moved_workspace_goes_on(
    own, redis_url, cli, tmp_path
):
    workspace = on_redis(own, redis_url)
    copy = shutil.copytree(workspace.root, tmp_path / "copy")
    code, _, error = cli("score", "--workspace", copy)
    assert code == 1 and f"The workspace {workspace.root} publishes to" in error
    shutil.rmtree(workspace.root)
    assert cli("score", "--workspace", copy)[0] == 0


def test_a_url_survives_the_settings_file(tmp_path):
    settings = Settings(online=OnlineSettings(url='redis://:"\\😀\x7f@localhost'))
    (path := tmp_path / "steelyard.toml").write_text(settings.to_toml(), "utf-8")
    assert read_toml(path, Settings).online.url == settings.online.url
