"""Builders of the programs that pods wait for, and of what storage drivers publish."""

from tests.support.objects import container, controller, pod, thing


def crashing(name="app", restarts=7, reason="Error"):
    status = {"name": name, "restartCount": restarts, "lastState": {"terminated": {"reason": reason, "exitCode": 1}}}
    return {"conditions": [], "containerStatuses": [status]}


def program(kind, name, *nodes, namespace="system", containers=("app",), ailing=None, **spec):
    """With a running pod on each node. `ailing` gives a status, by node."""
    spec["containers"] = [container(each) for each in containers]
    owner = f"ReplicaSet/{name}-5f" if kind == "Deployment" else f"{kind}/{name}"
    pods = [
        pod(f"{name}-{on}", on=on, namespace=namespace, owner=owner, status=(ailing or {}).get(on), **spec)
        for on in nodes
    ]
    return [controller(kind, pod(name, namespace=namespace, **spec)), *pods]


def csi_plugin(name, *nodes, **options):
    return program("DaemonSet", name, *nodes, containers=("app", "node-driver-registrar"), **options)


def csi_node(name, *drivers, limit=None, migrated=""):
    listed = [{"name": each, "nodeID": name} | ({"allocatable": {"count": limit}} if limit else {}) for each in drivers]
    annotations = {"storage.alpha.kubernetes.io/migrated-plugins": migrated}
    return thing("CSINode", name, meta={"annotations": annotations}, spec={"drivers": listed})


def attachment(volume, on, driver="disk.example"):
    spec = {"attacher": driver, "nodeName": on, "source": {"persistentVolumeName": volume}}
    return thing("VolumeAttachment", f"csi-{volume}", spec=spec)


def storage_room(on, size, storage_class="disk"):
    topology = {"matchLabels": {"kubernetes.io/hostname": on}}
    return thing(
        "CSIStorageCapacity", f"room-{on}", storageClassName=storage_class, nodeTopology=topology, capacity=size
    )
