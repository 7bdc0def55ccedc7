"""With a real control plane, and with a real node exporter."""

import pytest

from bot.prometheus.cache import PrometheusCache
from tests.conftest import needs
from tests.support.objects import controller, node, pod
from tests.support.programs import eventually, free_port
from tests.support.prometheus import NodeExporter, Prometheus
from tests.support.slack import text_of

TOKEN = "hunter2hunter2"


@pytest.fixture(scope="module", autouse=True)
def scraping(tmp_path_factory):
    """Its first scrape takes some seconds, which pass while the other tests run."""
    programs, folder = needs("prometheus"), tmp_path_factory.mktemp("scraping")
    with NodeExporter(programs) as exporter, Prometheus(programs, folder, scrapes=exporter.address) as server:
        yield server


def test_the_bot_quotes_peaks_and_keeps_teams_apart(cluster, slack, bots, prometheus, tmp_path):
    cluster.create(node("w1", "4"), node("w2", "500m"), pod("hog-0", "3", on="w1", namespace="ops"))
    (tmp_path / "settings.yaml").write_text("routes: [{channel: CSHOP, namespaces: [shop]}]")
    bot = bots(
        config=tmp_path / "settings.yaml",
        prometheus_url=prometheus.url,
        prometheus_labels="cluster=eu",
        prometheus_token=TOKEN,
        log_level="debug",
    ).start()
    cluster.create(controller("Deployment", pod("web", "1500m"), replicas=1))
    eventually(slack.posts)

    def answer(text, holding, **where):
        return eventually(lambda: holding in (said := slack.ask(text, **where)) and said, pause=0.3)

    assert "ops/" not in answer("web -d", "Its peak was 600m of CPU, in 7 days seen.", channel="CSHOP")
    assert "net 1.5MiB/s, disk 2.25MiB/s" in answer("nodes", "Network over the last 1 h")
    assert "hog-0: reserves 3 CPUs, used at most 100m" in answer("capacity -u", "used at most")
    assert "hog" not in slack.ask("capacity -u", channel="CSHOP")
    assert TOKEN not in bot.log + "".join(map(text_of, slack.posts()))


def test_on_a_large_cluster_peaks_are_asked_for_before_all_pods_are_read(cluster, cli, in_eu, monkeypatch):
    cluster.create(node("w1"), node("w2", "500m"), pod("hog-0", "3", on="w1", namespace="ops"))
    cluster.create(controller("Deployment", pod("web", "1500m"), replicas=1))
    eventually(lambda: cluster.list("Pod", "web"))
    cluster.run_pods()
    monkeypatch.setattr("bot.cluster.list_once.PAGE_SIZE", 1)
    asked = []
    start = PrometheusCache.start
    monkeypatch.setattr(PrometheusCache, "start", lambda cache, wanted: asked.append(wanted) or start(cache, wanted))
    assert "Its peak was 600m" in cli("explain", "web", "-d", "--kubeconfig", cluster.kubeconfig).out
    in_advance, from_pending_pods, *_ = asked
    assert (in_advance.has_peaks, [each.name for each in from_pending_pods.workloads]) == (True, ["web"])
    assert (from_pending_pods.neighbours, len(asked)) == ((), 3)


def test_doctor_says_what_is_missing(cluster, cli, in_eu, monkeypatch):
    monkeypatch.setattr("bot.doctor.cluster.check_rights", lambda *_: ())  # they take seconds, and have their own tests
    cluster.create(node("w1"), node("w2"))

    def lines(*arguments):
        out = cli("doctor", "--kubeconfig", cluster.kubeconfig, *arguments).out
        return [line for line in out.splitlines() if "Prometheus" in line]

    assert lines()[1:] == [
        "ok    Prometheus peak use: containers on 2 of 2 nodes",
        "warn  Prometheus peak use: without kube-state-metrics, a peak can miss the spike of an OOM kill",
        "warn  Prometheus node load: for 1 of 2 nodes; see that the node exporter on w2 is scraped",
    ]
    address = f"127.0.0.1:{free_port()}"
    [line] = lines("--prometheus-url", f"http://ann:{TOKEN}@{address}")
    assert line.startswith(f"FAIL  Prometheus: http://{address} cannot be reached")
    monkeypatch.delenv("WHY_PENDING_PROMETHEUS_LABELS")
    assert "its label cluster has the values eu, us" in lines()[1]


def test_a_real_node_exporter_s_load(cli, scraping, monkeypatch):
    monkeypatch.setenv("WHY_PENDING_PROMETHEUS_NETWORK_DEVICES", "lo")  # which the scrapes themselves keep busy
    here = node("here")
    here["status"]["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]

    def received():
        ran = cli("nodes", "-f", [here], "--since", "10s", "--prometheus-url", scraping.url, "-o", "json")
        return ran.json["nodes"][0]["network_receive_bytes_per_second"]

    assert eventually(received, pause=0.3) > 1000
