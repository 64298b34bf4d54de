"""TLS, SASL and ACL users, and that no secret is shown."""

import pytest
import redis

from matcher import Deduplicator, InvalidSetting, StoreError
from scripts import servers
from stream.redis_store import RedisStore
from tests.people import people

PASSWORD = "s3cret-pass"
RIGHTS = ["~dupstream:*", "+@all", "-@dangerous", "+info"]  # as the manual gives them


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return servers.self_signed(tmp_path_factory.mktemp("tls") / "identity.pem")


@pytest.fixture
def secure_url(tmp_path, identity):
    users = "--user", "default", "off", "--user", "dup", "on", f">{PASSWORD}", *RIGHTS
    with servers.Redis(tmp_path / "redis", *users, identity=identity) as server:
        yield f"rediss://dup:{PASSWORD}@127.0.0.1:{server.port}?ssl_ca_certs={identity}"


def test_the_pipeline_runs_with_sasl_and_tls_and_shows_no_password(dupstream, tmp_path, identity, secure_url):
    name = dupstream.write_csv("in.csv", people(100))
    expected = dupstream("run", name, "--source", "records").stdout
    with servers.Kafka(tmp_path / "kafka", identity, "dup", PASSWORD) as kafka:
        settings = {"BROKERS": kafka.secure_address, "KAFKA_USER": "dup", "KAFKA_PASSWORD": PASSWORD}
        settings |= {"STORE": secure_url, "LOG_LEVEL": "debug"}
        dupstream.env |= {f"DUPSTREAM_{key}": value for key, value in settings.items()}
        untrusting = dupstream.start("feed", name)
        dupstream.env["DUPSTREAM_KAFKA_CA"] = str(identity)
        unknown = dupstream.start("feed", name, "--kafka-password", f"{PASSWORD}-not")
        runs = [dupstream("feed", name), dupstream("worker", "--exit-at-end"), dupstream("tail", "--exit-at-end")]
        refusals = [process.communicate()[1] for process in (untrusting, unknown)]
    assert runs[-1].stdout == expected != ""
    assert (untrusting.returncode, unknown.returncode) == (1, 1)
    assert all(kafka.secure_address in refusal.splitlines()[-1] for refusal in refusals)
    assert PASSWORD not in "".join([*refusals, *(run.stderr for run in runs)])


@pytest.mark.parametrize(("old", "new"), [(PASSWORD, f"{PASSWORD}-not"), ("?ssl_ca_certs", "?client_name")])
def test_a_wrong_password_or_an_unknown_certificate_is_refused(secure_url, old, new):
    with pytest.raises(StoreError, match=r"127\.0\.0\.1") as raised:
        RedisStore(secure_url.replace(old, new))
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize("url", ["redis://:12/34@127.0.0.1", "redis://dup:12#34@127.0.0.1", "dup:1234@127.0.0.1"])
def test_a_password_that_breaks_the_url_is_not_shown(url):
    with pytest.raises(InvalidSetting, match="percent-encoded") as raised:
        RedisStore(url)
    assert "12" not in str(raised.value)


def test_a_user_without_one_right_writes_none_of_a_commit(redis_url, namespace):
    with redis.Redis.from_url(redis_url) as client:
        client.execute_command("ACL", "SETUSER", namespace, "on", f">{PASSWORD}", *RIGHTS, "-append")
        store = RedisStore(redis_url.replace("//", f"//{namespace}:{PASSWORD}@"), namespace)
        deduplicator, record = Deduplicator(store), people(1)[0]
        deduplicator.add([record])
        with pytest.raises(StoreError, match="append"):
            deduplicator.add([record | {"id": "copy"}])
        assert client.hlen(f"dupstream:{{{namespace}}}:records") == store.read_state().records == 1


def test_help_shows_no_secret_from_the_settings_file(dupstream, tmp_path):
    (tmp_path / "s.toml").write_text(f'kafka-password = "{PASSWORD}"\nstore = "redis://:{PASSWORD}@h"\ntopic = "seen"')
    shown = dupstream("worker", "--config", "s.toml", "--help").stdout
    assert "seen" in shown
    assert PASSWORD not in shown
