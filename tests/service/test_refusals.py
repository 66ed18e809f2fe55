"""What a server refuses. After each refusal it carries on."""

import shutil
import socket
import stat
import subprocess
from contextlib import closing

import pytest
import torch
from servers import ANY_PORT, TOKEN, maker, on_a_thread, random_actions
from small_runs import refused

import gpusim
from gpusim.errors import GpusimError
from gpusim.service import connection, wire
from gpusim.service.address import parse_address
from gpusim.service.client import ServerLost, status
from gpusim.service.connection import Connection
from gpusim.service.endpoint import Endpoint


def assert_serves(address, **options):
    with closing(gpusim.connect(address, **options)) as env:
        assert env.step(random_actions(env))[1].tolist() == [1] * 8


def bare_session(address):
    """A client with none of `connect`'s own checks."""
    session = Connection(wire.SESSION, address, None, None)
    session.receive()
    return closing(session)


def test_a_wrong_or_missing_token(monkeypatch):
    with on_a_thread(ANY_PORT) as address:
        for call in (gpusim.connect, status):
            with pytest.raises(GpusimError, match="the token is wrong"):
                call(address, token=TOKEN[:-1])
        with pytest.raises(GpusimError, match="TCP needs a token"):
            gpusim.connect(address, token="")
        with monkeypatch.context() as patch:
            patch.setattr(connection, "require_token", lambda _: b"")
            with pytest.raises(GpusimError, match="the token is wrong"):
                gpusim.connect(address)
        assert status(address)["clients"] == 0
        assert_serves(address)


def test_another_protocol_version(anywhere, monkeypatch):
    with on_a_thread(anywhere) as address:
        with monkeypatch.context() as patch:
            patch.setattr(connection, "wire", type("Newer", (), vars(wire) | {"PROTOCOL": 99}))
            with pytest.raises(GpusimError, match=f"version {wire.PROTOCOL}, and the client 99"):
                gpusim.connect(address)
        assert_serves(address)


def test_a_second_client(anywhere):
    with on_a_thread(anywhere) as address:
        with closing(gpusim.connect(address)) as first:
            before = first.step(random_actions(first))[0]
            with pytest.raises(GpusimError, match="another client holds the batch"):
                gpusim.connect(address)
            assert torch.equal(first.observe()["policy"], before["policy"])
        assert_serves(address)


def test_wrong_actions_or_state(anywhere):
    with on_a_thread(anywhere) as address, closing(gpusim.connect(address)) as env:
        with pytest.raises(GpusimError, match=r"shape \(7,\), but must have \(8,\)"):
            env.step(torch.zeros(7, dtype=torch.long))
        with pytest.raises(GpusimError, match="must be integers"):
            env.step(torch.zeros(8))
        with pytest.raises(GpusimError, match="doesn't fit the server's env"):
            env.load_state_dict({"of": {"another task": torch.ones(8)}})
        assert env.step(random_actions(env))[1].shape == (8,)
        assert status(address)["health"] == "ok"


def test_the_server_checks_each_message_itself(anywhere):
    actions = torch.zeros(8, dtype=torch.long)
    messages = {
        "must have (8,)": wire.encode({"call": "step", "actions": actions[:3]}),
        "must be torch.int64": wire.encode({"call": "step", "actions": actions.double()}),
        "needs a tensor": wire.encode({"call": "step", "actions": [0] * 8}),
        "seed must be at least 0": wire.encode({"call": "reset", "seed": -1}),
        "unknown call 'close'": wire.encode({"call": "close"}),
        "not a gpusim message": b"hello",
    }
    with on_a_thread(anywhere) as address, bare_session(address) as session:
        for hint, data in messages.items():
            session.send(data)
            assert hint in session.receive()["error"]
        session.send(wire.encode({"call": "step", "actions": actions}))
        assert session.receive()["reward"].tolist() == [1] * 8
        assert status(address)["steps"] == 1


def test_an_oversized_message(anywhere):
    state = {"env": {"large": torch.zeros(50_000)}}
    with on_a_thread(anywhere, max_message_mb=0.1) as address:
        with closing(gpusim.connect(address)) as env:
            with pytest.raises(GpusimError, match=r"0\.2 MB is too large.*max_message_mb=0\.1"):
                env.load_state_dict(state)
            env.reset()
        with bare_session(address) as session:
            session.send(wire.encode({"call": "load_state_dict", "state": state}))
            with pytest.raises(GpusimError, match=r"refuses.*larger than max"):
                session.receive()
        assert_serves(address)


def test_an_env_that_fails_shows_in_the_health_and_is_replaced(anywhere):
    failures = [lambda _: 1 / 0]

    def make():
        env = maker()()
        env.step = failures.pop() if failures else env.step
        return env

    with on_a_thread(anywhere, make) as address:
        with pytest.raises(GpusimError, match="failed with ZeroDivisionError"):
            assert_serves(address)
        assert status(address)["health"].startswith("ZeroDivisionError")
        assert_serves(address)
        assert status(address)["health"] == "ok"


def test_the_socket_is_private_and_goes_with_its_server(socket_path):
    with on_a_thread(socket_path):
        assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    assert not socket_path.exists()


def test_an_address_in_use_stays_with_its_server(anywhere):
    with on_a_thread(anywhere) as address:
        with pytest.raises(GpusimError, match="another address"), on_a_thread(address):
            pass
        assert_serves(address)


def test_no_server(socket_path):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        for address in (socket_path, f":{held.getsockname()[1]}"):
            with pytest.raises(ServerLost, match="no server answers"):
                gpusim.connect(address)


def test_only_loopback_goes_without_tls():
    assert str(parse_address(":5000")) == "127.0.0.1:5000"
    hosts = {"localhost": True, "[::1]": True, "[::]": False, "127.0.0.1.invalid": False}
    assert {host: parse_address(f"{host}:1").loopback for host in hosts} == hosts
    with pytest.raises(GpusimError, match="beyond loopback, so it needs TLS"):
        Endpoint("0.0.0.0:0")  # which binds nothing yet
    with on_a_thread(ANY_PORT) as address, pytest.raises(GpusimError, match="needs TLS"):
        gpusim.connect(address.replace("127.0.0.1", "0.0.0.0"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls(tmp_path):
    def certificate(name):
        files = {"cert": str(tmp_path / f"{name}.pem"), "key": str(tmp_path / f"{name}.key")}
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        names = ["-subj", "/CN=gpusim", "-addext", "subjectAltName=IP:127.0.0.1"]
        outputs = ["-out", files["cert"], "-keyout", files["key"]]
        subprocess.run([*command.split(), *names, *outputs], check=True, capture_output=True)
        return files

    own, other = certificate("own"), certificate("other")
    with pytest.raises(GpusimError, match="doesn't open"):
        Endpoint(ANY_PORT, cert=own["cert"], key=other["key"])
    with on_a_thread(ANY_PORT, **own) as address:
        for ca in (None, other["cert"]):
            with pytest.raises(ServerLost, match="GPUSIM_CA"):
                gpusim.connect(address, ca=ca)
        with pytest.raises(GpusimError, match="the token is wrong"):
            gpusim.connect(address, "another token", own["cert"])
        assert_serves(address, ca=own["cert"])


@pytest.mark.parametrize(
    ("keys", "token", "hint"),
    [
        ("", TOKEN, "address must be set"),
        ("address=:0", "", "TCP needs a token"),
        ("address=:0", "1234", "at least 16"),
        ("address=5000", TOKEN, "Write host:port"),
        ("address=:70000", TOKEN, "at most 65535"),
        ("address=:0 cert=notes.txt", TOKEN, "both cert= and key="),
        ("address=:0 cert=notes.txt key=notes.txt", TOKEN, "PEM"),
        ("address=nowhere/env.sock", TOKEN, "no folder"),
        ("address=notes.txt", TOKEN, "isn't a socket"),
        (f"address={'x' * 108}", TOKEN, "too long"),
    ],
)
def test_bad_keys(keys, token, hint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUSIM_TOKEN", token)
    (tmp_path / "notes.txt").write_text("mine")
    assert hint in refused(capsys, "serve", "task=cartpole", *keys.split())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
