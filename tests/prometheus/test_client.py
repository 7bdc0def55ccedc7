"""What a real Prometheus cannot be made to do: what proxies, logins and wrong addresses answer."""

import json

import pytest

from bot.prometheus.client import PrometheusClient, PrometheusError
from tests.support.objects import deployment, node, pod
from tests.support.programs import free_port
from tests.support.tls import TlsServer, make_certificates

TOKEN = "hunter2hunter2"


def vector(*values, **more):
    result = [{"metric": {}, "value": [1.5, value]} for value in values]
    return 200, {}, json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}, **more})


@pytest.fixture
def server():
    with TlsServer(None, plain=True) as made:
        yield made


def failure(source):
    with pytest.raises(PrometheusError) as raised:
        PrometheusClient(source).query("up")
    assert TOKEN not in f"{raised.value} {source}"
    return raised.value


def test_values_that_are_no_number_are_left_out(server, source):
    server.replies.append(vector("NaN", "+Inf", "1.5e3", "-1", warnings=["PromQL info: might not be a counter"]))
    assert [sample.value for sample in PrometheusClient(source(server.url)).query("up")] == [1500]


def test_the_token_file_is_read_for_each_query(server, source, tmp_path):
    client = PrometheusClient(source(f"{server.url}/prom/", token_file=str(tmp_path / "token"), tenant="eu"))
    for content in ("one\n", "\ufefftwo\r\n"):
        (tmp_path / "token").write_text(content)
        server.replies.append(vector())
        client.query("up")
    assert [call["authorization"] for call in server.calls] == [["Bearer one"], ["Bearer two"]]
    assert (server.calls[0]["path"], server.calls[0]["x-scope-orgid"]) == ("/prom/api/v1/query", ["eu"])


def test_a_token_file_that_cannot_be_used_is_not_quoted(server, source, tmp_path):
    assert "cannot be read" in failure(source(server.url, token_file=str(tmp_path / TOKEN))).reason
    (tmp_path / "token").write_text(f"{TOKEN}\nX-Other: header")
    assert "nothing else" in failure(source(server.url, token_file=str(tmp_path / "token"))).reason
    assert server.calls == []


def test_a_password_in_the_address_is_sent_as_basic_authentication(server, source):
    with_password = source(server.url.replace("//", f"//ann:{TOKEN}%2F@"))
    server.replies.append((401, {}, ""))
    assert failure(with_password).reason == "refuses the credentials (401)"
    assert server.calls[0]["authorization"] == ["Basic YW5uOmh1bnRlcjJodW50ZXIyLw=="]


def test_a_redirect_is_not_followed(server, source):
    with TlsServer(None, plain=True) as other:
        server.replies.append((307, {"Location": f"{other.url}/api/v1/query"}, ""))
        assert "redirects" in failure(source(server.url, token=TOKEN)).reason
        assert (server.calls[0]["authorization"], other.calls) == ([f"Bearer {TOKEN}"], [])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((200, {}, "<html>Log in</html>"), "does not answer as its API should"),
        ((200, {}, '{"status": "ok"}'), "does not answer as its API should"),
        (vector("much"), "does not answer as its API should"),
        ((404, {}, "404 page not found"), "has no API at that address"),
        ((502, {}, f"Bad gateway for {TOKEN}"), "is failing (502)"),
        ((422, {}, json.dumps({"status": "error", "error": f"{TOKEN} loads too much"})), "could not answer a query"),
        (vector("1", warnings=["store eu-1 is away"]), "gave only a partial answer"),
        (vector("1", isPartial=True), "gave only a partial answer"),
        (vector(*["1"] * 100), "answered with more than"),
    ],
)
def test_a_wrong_answer(server, source, monkeypatch, reply, reason):
    monkeypatch.setattr("bot.prometheus.client.MOST_BYTES", 1000)
    server.replies.append(reply)
    assert failure(source(server.url, token=TOKEN)).reason.startswith(reason)


@pytest.mark.parametrize("is_partial", [False, True])
def test_a_partial_answer_speaks_for_no_cut(server, cli, monkeypatch, is_partial):
    monkeypatch.setattr("bot.cli.prometheus.WAIT_SECONDS", 60)
    result = [
        {"metric": {"node": "w1", "container": "app", "figure": figure}, "value": [1.5, value]}
        for figure, value in (("cpu", "0.1"), ("steps", "2016"))
    ]
    server.replies += [vector(data={"result": result}, isPartial=is_partial)] * 10
    cluster = [node("w1", "1"), node("w2", "5"), *deployment(pod("web", "4"), replicas=2, on=["w2"])]
    ran = cli("explain", "-f", cluster, "-d", "--prometheus-url", server.url)
    assert ("Request 1 CPU" in ran.out, "peak was" in ran.out) == (not is_partial, not is_partial)
    assert ("gave only a partial answer" in ran.out + ran.err) == is_partial


def test_nothing_listens(source):
    assert "Connection refused" in str(failure(source(f"http://ann:{TOKEN}@127.0.0.1:{free_port()}")))


def test_the_certificate_is_verified(source, tmp_path, monkeypatch):
    with TlsServer(make_certificates(tmp_path)) as server:
        assert failure(source(server.url, token=TOKEN)).reason == "cannot be reached over TLS"
        assert server.calls == []
        (tmp_path / "chain").write_text((tmp_path / "root.crt").read_text() + (tmp_path / "ca.crt").read_text())
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "chain"))
        server.replies.append(vector("1"))
        assert len(PrometheusClient(source(server.url)).query("up")) == 1
