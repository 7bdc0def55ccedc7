"""What a real control plane cannot be made to do here: serve metrics or a malformed object, or hang on one kind."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.kubeconfig import find_access
from bot.cluster.list_once import list_once
from bot.cluster.metrics import MetricsCache
from bot.cluster.watch import Reflector, Reflectors
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.kinds import Availability
from tests.support.objects import controller, node, pod, usage
from tests.support.programs import eventually

METRICS = "/apis/metrics.k8s.io/v1beta1"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Its `paths` hold a list of objects, a document, a status, or a function of the query that gives one of these.

    Its `lines` hold what the next watch sends.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            made.asked.append(path)
            found = made.paths.get(path, 404)
            if callable(found):
                found = found(dict(parse_qsl(urlsplit(self.path).query)))
            if isinstance(found, threading.Event):  # the request hangs until then
                found.wait()
                return
            self.send_response(found if isinstance(found, int) else 200)
            self.end_headers()
            if "watch=true" in self.path:
                while made.lines:
                    self.wfile.write(json.dumps(made.lines.pop(0)).encode() + b"\n")
            elif isinstance(found, bytes):
                self.wfile.write(found)
            elif isinstance(found, dict):
                self.wfile.write(json.dumps(found).encode())
            elif not isinstance(found, int):
                self.wfile.write(json.dumps({"metadata": {"resourceVersion": "1"}, "items": found}).encode())

        def log_message(self, *_):
            pass

    made = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    made.asked, made.lines = [], []
    made.paths = {
        "/version": [],
        "/api/v1/nodes": [node("w1")],
        "/api/v1/pods": [pod("hog", "3", on="w1"), pod("api", "2")],
        f"{METRICS}/nodes": [usage("w1", "250000000n", "1048576Ki", kind="NodeMetrics")],
        f"{METRICS}/pods": [usage("hog", "200m", "1Mi")],
        f"{METRICS}/namespaces/shop/pods": [usage("hog", "200m", "1Mi")],
    }
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{made.server_port}"}}],
        "users": [],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
    yield made
    made.shutdown()
    made.server_close()


def test_metrics(server, cli):
    document = cli("capacity", "-u", "-o", "json").json
    assert [document["nodes"][0]["resources"][name]["used"] for name in ("cpu", "memory")] == [0.25, 2**30]
    assert document["idle"][0]["workload"] == "Pod/hog"
    assert "reserved but idle" in cli("explain").out


@pytest.mark.parametrize("status", [404, 503, 403])
def test_without_metrics_the_rest_still_shows(server, cli, status):
    server.paths[f"{METRICS}/nodes"] = status
    ran = cli("capacity", "-u")
    assert (ran.code, "w1" in ran.out, "absent or failing" in ran.out) == (0, True, True)


def test_metrics_are_kept_briefly(server):
    cache = Cache(Api(find_access()))
    cache.mark(kinds.POD, "", Availability.CURRENT)
    metrics_cache = MetricsCache(cache)
    for _ in range(3):
        metrics_cache.want(["shop"], 30)
    assert server.asked == [f"{METRICS}/nodes", f"{METRICS}/namespaces/shop/pods"]


def test_a_large_cluster_s_metrics_are_read_by_namespace_and_dropped_when_not_refreshed(server, monkeypatch):
    monkeypatch.setattr("bot.cluster.cache._MOST_METRICS_AT_ONCE", 1)
    cache = Cache(Api(find_access()))
    cache.relist(kinds.POD, "")
    hog = cache.snapshot().pod("shop", "hog")
    cache.read_usage(None)
    assert server.asked[-1] == f"{METRICS}/namespaces/shop/pods"
    assert cache.snapshot().used_by(hog) == {"cpu": 200, "memory": 2**20}
    server.paths[f"{METRICS}/namespaces/shop/pods"] = []
    cache.read_usage(["shop"])
    assert cache.snapshot().used_by(hog) == {}
    server.paths[f"{METRICS}/namespaces/shop/pods"] = [usage("hog", "1", "1Mi")]
    for namespaces, known in ((["shop"], True), ([], False)):
        cache.read_usage(namespaces)
        assert bool(cache.snapshot().used_by(hog)) == known


def test_a_forbidden_kind_is_unknown_and_not_empty(server, cli):
    server.paths["/api/v1/nodes"] = 403
    [found] = cli("explain", "-o", "json").json["pods"]
    assert (found["cause"], found["replay"]) == ("unknown", None)


def test_a_malformed_object_stops_no_watch(server):
    stop, cache = threading.Event(), Cache(Api(find_access()))
    server.paths["/api/v1/pods"].append(pod("odd") | {"spec": {"containers": "none"}})
    server.lines += [{"type": "MODIFIED", "object": pod("api", "lots")}, {"type": "ADDED", "object": pod("later")}]
    Reflector(cache, kinds.POD, "", stop).start()
    eventually(lambda: cache.snapshot().pod("shop", "later"))
    assert [each.name for each in cache.snapshot().skipped] == ["odd", "api"]
    assert cache.snapshot().pod("shop", "api").requests["cpu"] == 2000  # so its incident does not resolve
    server.lines.append({"type": "DELETED", "object": pod("api", "lots")})
    eventually(lambda: len(cache.snapshot().skipped) == 1)
    assert cache.snapshot().pod("shop", "api") is None
    stop.set()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_feed_that_dies_is_unhealthy_and_its_kind_stale(server, monkeypatch):
    cache = Cache(Api(find_access()))
    reflector = Reflector(cache, kinds.POD, "", threading.Event())
    reflector.start()
    eventually(lambda: cache.snapshot().trusted)
    assert reflector.healthy
    monkeypatch.setattr(cache, "api", None)
    reflector.join(30)
    assert (reflector.healthy, cache.snapshot().trusted) == (False, False)


def long_list(server, from_cache):
    """Pods that take two pages. It gives the queries that ask for them."""
    queries = []

    def answer(query):
        queries.append(query)
        if "resourceVersion" in query:
            return from_cache
        if "continue" in query:
            return {"metadata": {"resourceVersion": "7"}, "items": [pod("second")]}
        return {"metadata": {"resourceVersion": "7", "continue": "more"}, "items": [pod("first")]}

    server.paths["/api/v1/pods"] = answer
    return queries


def as_sent(items, layout):
    """Built-in kinds have their metadata before their items, and custom resources after."""
    parts = {"kind": "PodList", "metadata": {"resourceVersion": "9"}, "items": items}
    return json.dumps({name: parts[name] for name in layout}, separators=(",", ":")).encode()


MANY = [pod(f"cached-{i}") for i in range(200)]


@pytest.mark.parametrize("layout", [("kind", "metadata", "items"), ("items", "kind", "metadata")])
def test_a_long_list_comes_from_the_cache_and_is_decoded_as_it_arrives(server, monkeypatch, layout):
    monkeypatch.setattr("bot.cluster.api._BLOCK", 4096)
    queries, cache, batches = long_list(server, as_sent(MANY, layout)), Cache(Api(find_access())), []
    assert cache.relist(kinds.POD, "", batches.append) == "9"
    assert queries == [{"limit": "500"}, {"resourceVersion": "0"}]
    assert (len(cache.snapshot().pods["shop"]), sum(batches)) == (200, 200)
    assert max(batches) < 50


@pytest.mark.parametrize(
    "from_cache",
    [
        pytest.param(400, id="refused"),
        pytest.param(504, id="timed out"),
        pytest.param(as_sent(MANY, ("kind", "metadata", "items"))[:-5000], id="cut off"),
        pytest.param({"metadata": {"continue": "more"}, "items": MANY}, id="only a part"),
    ],
)
def test_pages_serve_where_the_cache_does_not(server, monkeypatch, from_cache):
    monkeypatch.setattr("bot.cluster.api._BLOCK", 4096)
    long_list(server, from_cache)
    cache = Cache(Api(find_access()))
    assert cache.relist(kinds.POD, "") == "7"
    assert sorted(cache.snapshot().pods["shop"]) == ["first", "second"]


def test_a_list_that_fails_drops_nothing(server):
    cache = Cache(Api(find_access()))
    cache.relist(kinds.POD, "")
    first_page = {"metadata": {"continue": "more"}, "items": []}
    server.paths["/api/v1/pods"] = lambda query: first_page if query == {"limit": "500"} else 504
    with pytest.raises(ClusterError):
        cache.relist(kinds.POD, "")
    assert sorted(cache.snapshot().pods["shop"]) == ["api", "hog"]


def test_a_second_list_may_not_be_older_than_the_first(server):
    queries, stop = long_list(server, as_sent(MANY, ("kind", "metadata", "items"))), threading.Event()
    server.lines.append({"type": "ERROR", "object": {"code": 410}})
    Reflector(Cache(Api(find_access())), kinds.POD, "", stop).start()
    eventually(lambda: {"resourceVersion": "9", "resourceVersionMatch": "NotOlderThan"} in queries)
    stop.set()


DATADOG = "/apis/datadoghq.com/v1alpha1"
EXTENDED_DAEMON_SETS = f"{DATADOG}/extendeddaemonsets"


def install(server, *plurals):
    server.paths[DATADOG] = {"resources": [{"name": plural} for plural in plurals]}
    server.paths["/apis"] = {"groups": [{"versions": [{"groupVersion": "datadoghq.com/v1alpha1"}]}]}


@pytest.mark.parametrize(
    ("plurals", "answer", "availability", "is_asked"),
    [
        pytest.param(None, 403, Availability.NOT_INSTALLED, False, id="no such group"),
        pytest.param(["datadogagents"], 403, Availability.NOT_INSTALLED, False, id="the group without the kind"),
        pytest.param(["extendeddaemonsets"], 403, Availability.FORBIDDEN, True, id="forbidden"),
        pytest.param(["extendeddaemonsets"], 503, Availability.FAILING, True, id="failing"),
        pytest.param(["extendeddaemonsets"], [], Availability.CURRENT, True, id="installed"),
    ],
)
def test_an_optional_kind_is_read_only_where_it_is_installed(server, plurals, answer, availability, is_asked):
    server.paths |= {"/apis": {"groups": []}, EXTENDED_DAEMON_SETS: answer}
    if plurals:
        install(server, *plurals)
    snapshot = list_once(Api(find_access()), kinds.WATCHED, (), lambda _: None).snapshot()
    assert snapshot.availability(kinds.EXTENDED_DAEMON_SET) == availability
    assert (EXTENDED_DAEMON_SETS in server.asked) == is_asked


@pytest.mark.parametrize("discovery", [403, b"<html>Sign in</html>"])
def test_without_discovery_each_kind_answers_for_itself(server, discovery):
    server.paths |= {"/apis": discovery, EXTENDED_DAEMON_SETS: []}
    snapshot = list_once(Api(find_access()), kinds.WATCHED, (), lambda _: None).snapshot()
    assert snapshot.availability(kinds.EXTENDED_DAEMON_SET) == Availability.CURRENT
    assert snapshot.availability(kinds.RESOURCE_CLAIM) == Availability.NOT_INSTALLED


@pytest.fixture
def watched(server, monkeypatch):
    """Starts every reflector, and gives their cache."""
    monkeypatch.setattr("bot.cluster.watch.DISCOVER_EVERY", 0.05)
    stop = threading.Event()

    def start():
        cache = Cache(Api(find_access()))
        Reflectors(cache, stop).start()
        return cache

    yield start
    stop.set()


def test_an_optional_kind_that_hangs_holds_up_neither_readiness_nor_events(server, watched):
    install(server, "extendeddaemonsets")
    hang = threading.Event()
    server.paths |= {EXTENDED_DAEMON_SETS: hang, "/api/v1/events": []}
    cache = watched()
    try:
        eventually(lambda: EXTENDED_DAEMON_SETS in server.asked and cache.snapshot().trusted)
        assert cache.snapshot().availability(kinds.EXTENDED_DAEMON_SET) == Availability.LOADING
        assert cache.snapshot().knows(kinds.EVENT)
    finally:
        hang.set()


def test_a_kind_that_is_installed_later_is_watched_from_then_on(server, watched):
    server.paths |= {"/apis": {"groups": []}, EXTENDED_DAEMON_SETS: [controller("ExtendedDaemonSet", pod("agent"))]}
    cache = watched()
    eventually(lambda: server.asked.count("/apis") > 2)
    assert cache.snapshot().availability(kinds.EXTENDED_DAEMON_SET) == Availability.NOT_INSTALLED
    assert EXTENDED_DAEMON_SETS not in server.asked
    install(server, "extendeddaemonsets")
    eventually(lambda: cache.snapshot().get(kinds.EXTENDED_DAEMON_SET, "agent", "shop"))


def test_the_answer_tells_a_forbidden_kind_from_one_that_the_dump_lacks(server, cli):
    server.paths["/api/v1/nodes"] = 403
    assert cli("nodes").err == "ERR This needs nodes, which are not in view: grant the right to list them.\n"
    assert cli("nodes", "-f", [pod("a")]).err == "ERR This needs nodes, which are not in view: add them to the dump.\n"


@pytest.mark.parametrize(("plurals", "is_asked_for"), [([], False), (["extendeddaemonsets"], True)])
def test_the_doctor_asks_for_the_right_to_a_kind_only_where_it_is_installed(server, cli, plurals, is_asked_for):
    install(server, *plurals)
    server.paths |= {"/version": {"gitVersion": "v1.34.3"}, EXTENDED_DAEMON_SETS: 403}
    assert ("warn  list and watch extendeddaemonsets.datadoghq.com: forbidden" in cli("doctor").out) == is_asked_for
