import pytest

from streamnb.connection import Script, connect, retry, translated_errors
from streamnb.connection.program import is_supported
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, StreamnbError, Unavailable
from tests.servers import RedisServer


@pytest.fixture
def script(tmp_path):
    (tmp_path / "library.lua").write_text("local step = 2\n")
    (tmp_path / "add.lua").write_text("#!lua\nreturn redis.call('INCRBY', KEYS[1], step)\n")
    return Script(tmp_path / "add.lua", tmp_path / "library.lua")


def test_a_url_cannot_change_the_shape_of_replies(redis_url):
    with connect(Config(redis_url=f"{redis_url}?protocol=3&decode_responses=true")) as client:
        assert client.eval("return {map={a='b'}}", 0) == [b"a", b"b"]


def test_a_server_that_is_down_is_named_without_its_password(tmp_path):
    with pytest.raises(Unavailable, match=r"none\.sock cannot be reached") as caught:
        connect(Config(redis_url=f"unix://:hunter2@{tmp_path}/none.sock"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "unix://",
        "redis://:hunter2/x@localhost",
        "redis://user:12#hunter2@localhost",
        "redis://user:12?hunter2@localhost",
        "redis://:hunter2@localhost/one",
        "redis://:hunter2@localhost?colour=red",
        "redis://:hunter2@localhost,localhost",
        "redis+cluster://:hunter2@localhost,",
        "redis+cluster://:hunter2@localhost/1",
        "redis+cluster://user:12/hunter2@localhost",
        "redis+sentinel://:hunter2@localhost",
        "redis+sentinel://user:12/hunter2@localhost/mail",
        "redis+sentinel://:hunter2@localhost/mail/one",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url, monkeypatch):
    monkeypatch.setattr("socket.socket", lambda *_: pytest.fail("tried to connect"))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("looked up a host"))
    with pytest.raises(InvalidSettings, match="URL is not valid") as caught:
        connect(Config(redis_url=url))
    assert "hunter2" not in str(caught.value)


def test_a_refused_login_is_not_worth_retrying(redis_program):
    with RedisServer(redis_program, "--requirepass", "right", durable=False) as server:
        connect(Config(redis_url=f"unix://:right@{server.socket}")).close()
        for url in (server.url, f"unix://:wrong@{server.socket}"):
            with pytest.raises(StreamnbError, match="refused the login") as caught:
                connect(Config(redis_url=url))
            assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize("denied", ["-evalsha", "-incrby"])
def test_an_acl_denial_is_not_worth_retrying(own_server, script, denied):
    own_server.client.execute_command(f"ACL SETUSER default -@dangerous {denied}")
    client = connect(Config(redis_url=own_server.url))
    with pytest.raises(StreamnbError, match="denied access") as caught:
        script(client, ["n"])
    assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("maxmemory", "out of memory"), ("min-replicas-to-write", "too few replicas")],
)
def test_a_refused_write_may_pass(own_server, script, setting, message):
    client = connect(Config(redis_url=own_server.url))
    client.config_set(setting, 1)
    with pytest.raises(Unavailable, match=message):
        script(client, ["n"])
    with pytest.raises(Unavailable, match=message), translated_errors(client):
        client.pipeline(transaction=False).set("a", "b").execute()


def test_an_error_in_a_pipeline_does_not_quote_the_data(config):
    client = connect(config)
    client.set("key", 1)
    with pytest.raises(StreamnbError, match="wrong kind") as caught, translated_errors(client):
        client.pipeline().rpush("key", "private mail").execute()
    assert "private" not in str(caught.value)


def test_a_script_runs_once_a_call_across_flushes_and_restarts(own_server, script):
    client = connect(Config(redis_url=own_server.url))
    assert script(client, ["n"]) == 2
    client.script_flush()
    assert script(client, ["n"]) == 4
    own_server.restart()
    assert script(client, ["n"]) == 6


def test_retry_repeats_only_what_may_pass():
    def failing(*errors):
        remaining = list(errors)

        def operation():
            if remaining:
                raise remaining.pop()
            return "done"

        return operation

    assert retry(failing(Unavailable(), Unavailable()), 60) == "done"
    with pytest.raises(Unavailable):
        retry(failing(Unavailable()), 0)
    with pytest.raises(InvalidSettings):
        retry(failing(InvalidSettings()), 60)


def test_only_version_7_and_later_is_supported():
    versions = ["5 or older", "6.2.14", "7.0.0", "10.1.0"]
    assert [is_supported(version) for version in versions] == [False, False, True, True]
