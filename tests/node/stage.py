"""One namespace on the real node, and the steps with which a situation is staged there."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

from tests.support.guest.images import busybox_image
from tests.support.guest.node import NODE
from tests.support.guest.registry import HOST
from tests.support.programs import eventually

IMAGE = f"{HOST}/shop/app:1.0"
NEIGHBOUR = "kube-system"  # it runs one healthy workload throughout
_PATIENCE = 240
_MANUAL = (Path(__file__).parents[2] / "docs/commands.md").read_text()
_DUMPED_KINDS = re.search(r"kubectl get (\S+) -A -o json > dump.json", _MANUAL)[1]


def container(name="app", *, script=None, **fields):
    command = {"command": ["sh", "-c", script]} if script else {}
    return {"name": name, "image": IMAGE, "resources": {"requests": {"cpu": "10m"}}} | command | fields


class Stage(ExitStack):
    """What a situation does to the node, it takes back by a `callback`."""

    def __init__(self, node, namespace):
        super().__init__()
        self.node, self.namespace = node, namespace
        eventually(node.takes_pods, _PATIENCE, 1)
        node.cluster.create({"kind": "Namespace", "metadata": {"name": namespace}})
        eventually(lambda: node.cluster.answers(f"/api/v1/namespaces/{namespace}/serviceaccounts/default"))
        self.callback(self.kubectl, "delete", "deploy,sts,ds,rs,pods", "--all", "--force", "--wait=false")

    def kubectl(self, *arguments, stdin=None):
        return self.node.cluster.kubectl("-n", self.namespace, *arguments, stdin=stdin).stdout

    def apply(self, api_version, kind, name, **fields):
        item = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
        self.kubectl("apply", "--validate=false", "-f", "-", stdin=json.dumps(item))

    def push(self, name, **options):
        return self.node.registry.push(f"{HOST}/{name}", busybox_image(**options))

    def deploy(self, app=None, *, name="web", kind="Deployment", **pod_spec):
        """Makes the workload, or rolls it out anew. `app` is its one container."""
        labels = {"app": name}
        spec = {"containers": [app or container()], "terminationGracePeriodSeconds": 1, **pod_spec}
        template = {"metadata": {"labels": labels}, "spec": spec}
        self.apply("apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, "template": template})

    def serve(self, app=None, *, name="web", **options):
        self.deploy(app, name=name, **options)
        assert self.becomes_whole(name), self.kubectl("get", "events")

    def runtime_class(self, handler):
        self.apply("node.k8s.io/v1", "RuntimeClass", handler, handler=handler)
        return handler

    def wait_for(self, *patterns):
        """Until each is found among the pods' statuses and the events."""

        def is_reported():
            statuses = [pod["status"] for pod in self._list("api/v1", "pods")]
            reported = json.dumps(statuses)
            for event in self._list("api/v1", "events"):
                reported += f"\n{event['reason']}: {event['message']} x{event.get('count', 1)}"
            return all(re.search(pattern, reported) for pattern in patterns)

        assert _happens(is_reported), f"{patterns} did not come:\n{self.kubectl('get', 'events')}"

    def wait_for_taint(self, key):
        eventually(lambda: key in json.dumps(self.node.cluster.get(NODE)["spec"]), _PATIENCE, 1)

    def becomes_whole(self, name):
        """Whether the workload comes to have just one pod, which is ready and of its present template."""

        def is_whole():
            kinds = ("deployments", "statefulsets", "daemonsets")
            workloads = [each for kind in kinds for each in self._list("apis/apps/v1", kind)]
            [workload] = [each for each in workloads if each["metadata"]["name"] == name]
            status = workload["status"]
            if status.get("observedGeneration") != workload["metadata"]["generation"]:
                return False
            counts = ("replicas", "updatedReplicas", "readyReplicas")
            if "desiredNumberScheduled" in status:
                counts = ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")
            return all(status.get(count) == 1 for count in counts)

        return _happens(is_whole)

    def dump(self):
        """As the manual says to make one, less the situations that are staged at the same time."""
        dump = json.loads(self.kubectl("get", _DUMPED_KINDS, "-A", "-o", "json"))
        dump["items"] = [item for item in dump["items"] if _namespace_of(item) in ("", self.namespace, NEIGHBOUR)]
        return dump

    def _list(self, group, plural):
        return json.loads(self.node.cluster.request("GET", f"/{group}/namespaces/{self.namespace}/{plural}"))["items"]


def _happens(check):
    try:
        return eventually(check, _PATIENCE, 1)
    except AssertionError:
        return False


def _namespace_of(item):
    if item["kind"] == "Namespace":
        return item["metadata"]["name"]
    if item["kind"] == "Event":
        return item["involvedObject"].get("namespace", "")
    return item["metadata"].get("namespace", "")
