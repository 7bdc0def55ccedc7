"""A synthetic cluster in which no two workloads are alike, healthy or with one zone of three down.

There are three workloads for each node, packed until little room is left. Some keep to a pool, some keep apart or
spread over the zones, and some are StatefulSets with a disk in a zone.
"""

import random
import uuid
from collections import Counter
from dataclasses import dataclass, field

from tests.support.objects import (
    ZONE,
    away_from,
    budget,
    controller,
    mounting,
    node,
    owned_by,
    pod,
    spread,
    stamp,
    storage_class,
    thing,
    volume,
)

POOL_LABEL = "eks.amazonaws.com/nodegroup"
ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
LOST_ZONE = ZONES[-1]
MACHINES = (("general", 16, 64), ("highmem", 16, 128), ("general", 16, 64), ("highcpu", 32, 64))
DAEMON = (150, 200)  # millicores and MiB
NODES_TRIED = 200  # for one replica, before it is given up
REFUSAL = "0/{nodes} nodes are available: {down} node(s) had untolerated taint(s), {up} Insufficient cpu."


def node_name(at):
    return f"ip-10-{at % 3}-{at // 250}-{at % 250}.eu-west-1.compute.internal"


def zone_of(at):
    return ZONES[at % 3]


def machine_of(at):
    return MACHINES[at % len(MACHINES)]


@dataclass
class Service:
    name: str
    namespace: str
    size: tuple  # millicores and MiB
    pool: str
    keeps_apart: bool
    spreads: bool
    has_disks: bool
    homes: list = field(default_factory=list)  # each replica's node, while all is well

    @classmethod
    def drawn(cls, number, teams, chance):
        millicores = chance.choice((100, 200, 500, 1000, 1500, 2000, 4000)) + number % 47
        mebibytes = chance.choice((256, 512, 1024, 2048, 4096, 8192)) + number % 61
        return cls(
            name=f"service-{number}",
            namespace=f"team-{number % teams}",
            size=(millicores, mebibytes),
            pool=chance.choice(MACHINES)[0] if chance.random() < 0.5 else "",
            keeps_apart=chance.random() < 0.4,
            spreads=chance.random() < 0.4,
            has_disks=chance.random() < 0.15,
        )

    def pod(self, name, labels=None, **options):
        if self.pool:
            options["nodeSelector"] = {POOL_LABEL: self.pool}
        if self.keeps_apart:
            options["affinity"] = away_from(self.name)
        if self.spreads:
            options["topologySpreadConstraints"] = spread(self.name)
        labels = {"app": self.name, **(labels or {})}
        return pod(name, f"{self.size[0]}m", f"{self.size[1]}Mi", namespace=self.namespace, labels=labels, **options)


class Packer:
    """Places replicas by their own rules, on nodes that it tries at random."""

    def __init__(self, nodes, chance):
        self.nodes = nodes
        self._chance = chance
        self._free = []
        for at in range(nodes):
            _, cores, gibibytes = machine_of(at)
            self._free.append([cores * 1000 - DAEMON[0], gibibytes * 1024 - DAEMON[1]])

    def place(self, service, fellows, closed_zone=""):
        in_zone = Counter(map(zone_of, fellows))
        fewest = min(in_zone[zone] for zone in ZONES)
        for at in self._chance.sample(range(self.nodes), min(self.nodes, NODES_TRIED)):
            if zone_of(at) == closed_zone or service.pool not in ("", machine_of(at)[0]):
                continue
            if (service.keeps_apart and at in fellows) or (service.spreads and in_zone[zone_of(at)] > fewest):
                continue
            left = [free - asked for free, asked in zip(self._free[at], service.size, strict=True)]
            if min(left) >= 0:
                self._free[at] = left
                return at
        return None


def objects(nodes, *, zone_is_down=False, seed=0):
    """With the zone down, its pods are terminating, and the replacements that found no room are Pending."""
    for item in _objects(nodes, LOST_ZONE if zone_is_down else "", random.Random(seed)):
        meta = item["metadata"]
        meta["uid"] = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{item['kind']}/{meta.get('namespace')}/{meta['name']}"))
        yield item


def _objects(nodes, lost, chance):
    teams = max(2, nodes // 2)
    yield from (thing("Namespace", f"team-{number}") for number in range(teams))
    yield storage_class()
    yield from _nodes_and_daemons(nodes, lost)
    packer = Packer(nodes, chance)
    services = [Service.drawn(number, teams, chance) for number in range(3 * nodes)]
    for service in services:
        for _ in range(chance.choice((1, 2, 3, 3, 3, 4, 6, 12))):
            if (at := packer.place(service, service.homes)) is not None:
                service.homes.append(at)
    for service in services:
        if service.homes:
            yield from (_stateful_set if service.has_disks else _deployment)(service, packer, lost)
        if len(service.homes) > 1:
            yield budget(service.name, namespace=service.namespace, maxUnavailable=1)


def _daemon(name, **options):
    sizes = f"{DAEMON[0]}m", f"{DAEMON[1]}Mi"
    everywhere = [{"operator": "Exists"}]
    return pod(name, *sizes, namespace="team-0", labels={"app": "agent"}, tolerations=everywhere, **options)


def daemon_pod(at, **options):
    return _daemon(f"agent-{at}", on=node_name(at), owner="DaemonSet/agent", **options)


def _nodes_and_daemons(nodes, lost):
    yield controller("DaemonSet", _daemon("agent"))
    for at in range(nodes):
        pool, cores, gibibytes = machine_of(at)
        state = {}
        if zone_of(at) == lost:
            taints = ["node.kubernetes.io/unreachable", "node.kubernetes.io/unreachable:NoExecute"]
            state = {"ready": "Unknown", "taints": taints}
        yield node(node_name(at), str(cores), f"{gibibytes}Gi", zone_of(at), {POOL_LABEL: pool}, **state)
        yield daemon_pod(at)


def _whereabouts(at, packer):
    if at is not None:
        return {"on": node_name(at)}
    down = packer.nodes // 3
    return {"said": REFUSAL.format(nodes=packer.nodes, down=down, up=packer.nodes - down)}


def _status(service, ready):
    return {"replicas": len(service.homes), "updatedReplicas": len(service.homes), "readyReplicas": ready}


def _deployment(service, packer, lost):
    replica_set, labels = f"{service.name}-v1", {"pod-template-hash": "v1"}
    made_by = {"owner": f"ReplicaSet/{replica_set}"}
    running = [at for at in service.homes if zone_of(at) != lost]
    for number, at in enumerate(service.homes):
        if zone_of(at) == lost:
            going = {"meta": {"deletionTimestamp": stamp()}, "status": {"conditions": []}}
            yield service.pod(f"{replica_set}-old{number}", labels, on=node_name(at), **made_by, **going)
            at = packer.place(service, running, lost)
            if at is not None:
                running.append(at)
        yield service.pod(f"{replica_set}-{number}", labels, **made_by, **_whereabouts(at, packer))

    status, replicas = _status(service, len(running)), len(service.homes)
    revision = {"annotations": {"deployment.kubernetes.io/revision": "1"}}
    of_set = revision | {"labels": labels} | owned_by(f"Deployment/{service.name}")
    yield controller("ReplicaSet", service.pod(replica_set, labels), status, of_set, replicas=replicas)
    yield controller("Deployment", service.pod(service.name), status, revision, replicas=replicas)


def _stateful_set(service, packer, lost):
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk", "resources": {"requests": {"storage": "9Gi"}}}
    revision = f"{service.name}-v1"
    for ordinal, at in enumerate(service.homes):
        name = f"{service.name}-{ordinal}"
        claim = f"data-{name}"
        bound = {"namespace": service.namespace, "spec": disk | {"volumeName": f"pv-{name}"}}
        yield thing("PersistentVolumeClaim", claim, **bound, status={"phase": "Bound"})
        yield volume(f"pv-{name}", (ZONE, zone_of(at)), claimRef={"namespace": service.namespace, "name": claim})
        labels = {"statefulset.kubernetes.io/pod-name": name, "controller-revision-hash": revision}
        where = _whereabouts(None if zone_of(at) == lost else at, packer)
        yield service.pod(name, labels, owner=f"StatefulSet/{service.name}", volumes=mounting(claim), **where)

    ready = len([at for at in service.homes if zone_of(at) != lost])
    yield controller(
        "StatefulSet",
        service.pod(service.name),
        _status(service, ready) | {"currentRevision": revision, "updateRevision": revision},
        replicas=len(service.homes),
        podManagementPolicy="Parallel",
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": disk}],
    )


def waiting_jobs(count, first=0):
    """One-off Jobs of a few sizes, for which only an empty node of the largest kind has room."""
    for number in range(first, first + count):
        name = f"build-{number}"
        options = {"namespace": "team-0", "labels": {"batch.kubernetes.io/job-name": name}, "restartPolicy": "Never"}
        sizes = "31", f"{20 + number % 5}Gi"
        yield controller("Job", pod(name, *sizes, **options), {"active": 1})
        yield pod(
            f"{name}-x", *sizes, owner=f"Job/{name}", said="0/1 nodes are available: 1 Insufficient cpu.", **options
        )
