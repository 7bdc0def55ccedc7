from tests.support.objects import GPU, node
from tests.support.queues import cluster_queue, local_queue, volcano_group, volcano_queue

ITEMS = [
    node("w1", more={GPU: 8}),
    cluster_queue(used={"a100": 6}, pending=2, stopPolicy="Hold"),
    local_queue(),
    volcano_queue(gpus=4, allocated=1),
    volcano_group("resnet", 1, namespace="audio"),
]


def test_as_json(cli):
    kueue, volcano = cli("capacity", "-f", ITEMS, "-o", "json").json["queues"]
    resources = [{"flavor": "a100", "resource": GPU, "used": 6, "quota": 8}]
    assert kueue == {"system": "kueue", "name": "research", "open": False, "waiting": 2, "resources": resources}
    resources = [{"flavor": None, "resource": GPU, "used": 1, "quota": 4}]
    assert volcano == {"system": "volcano", "name": "speech", "open": True, "waiting": 1, "resources": resources}


def test_options_narrow_them(cli):
    assert "research (admits nothing)" in cli("capacity", "-f", ITEMS, "-r", "gpu").out
    assert "QUEUE" not in cli("capacity", "-f", ITEMS, "-r", "memory").out
    of_audio = cli("capacity", "-f", ITEMS, "-n", "audio", "-o", "json").json["queues"]
    assert [queue["name"] for queue in of_audio] == ["speech"]
