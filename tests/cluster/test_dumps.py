import gzip
import json

import pytest
import yaml

from bot.cluster.dumps import stream
from tests.support.objects import as_list, event, node, pod, thing

STUCK = pod("api", "6", labels={"on": "yes", "rev": "012"})
ITEMS = [
    node("w1"),
    *(pod(f"p{i}", "10m", on="w1", owner="ReplicaSet/r") for i in range(40)),
    STUCK,
    event(STUCK, "FailedScheduling", "0/1 nodes are available: 1 Insufficient cpu."),
]
PRETTY = json.dumps(as_list(ITEMS), indent=4)


def bare(kind):
    return [
        {key: value for key, value in each.items() if key not in ("kind", "apiVersion")}
        for each in ITEMS
        if each["kind"] == kind
    ]


def with_nulls(item):
    return item | {
        "metadata": {"annotations": None, "ownerReferences": None, **item["metadata"]},
        "status": item.get("status"),
    }


def modern(item):
    if item["kind"] != "Event":
        return item
    names = {"involvedObject": "regarding", "message": "note", "lastTimestamp": "deprecatedLastTimestamp"}
    return {names.get(key, key): value for key, value in item.items()} | {
        "apiVersion": "events.k8s.io/v1",
        "eventTime": None,
    }


KINDS = ("Node", "Pod", "Event")
FORMS = {
    "compact": json.dumps(as_list(ITEMS), separators=(",", ":")),
    "spaced": json.dumps(as_list(ITEMS)),
    "CRLF": PRETTY.replace("\n", "\r\n"),
    "a byte-order mark": PRETTY.encode("utf-8-sig"),
    "UTF-16": PRETTY.encode("utf-16"),
    "UTF-16 with no mark": PRETTY.encode("utf-16-be"),
    "UTF-16, little-endian, with no mark": PRETTY.encode("utf-16-le"),
    "UTF-32": PRETTY.encode("utf-32"),
    "UTF-32 with no mark": PRETTY.encode("utf-32-le"),
    "gzip": gzip.compress(PRETTY.encode("utf-16")),
    "warnings above": "Warning: old API\nE0302 10:00:00.1 1 memcache.go:265] oops\n" + PRETTY,
    "a bare array": json.dumps(ITEMS, indent=2),
    "a bare array with no kinds": json.dumps([each for kind in KINDS for each in bare(kind)]),
    "JSON Lines": "\n".join(map(json.dumps, ITEMS)),
    "JSON documents between YAML's separators": "\n---\n".join(json.dumps(each, indent=1) for each in ITEMS),
    "typed lists, appended": "\n".join(json.dumps({"kind": f"{kind}List", "items": bare(kind)}) for kind in KINDS),
    "typed lists, kind last": "\nWarning: x\n".join(
        json.dumps({"items": bare(kind), "kind": f"{kind}List"}) for kind in KINDS
    ),
    "any chatter between documents": "\n\x1b[33mWarning: x\nFlag --x is old\nTo learn more\nE0302 10:x\n".join(
        map(json.dumps, ITEMS)
    ),
    "cluster-info dump": json.dumps(as_list(ITEMS[:1]))
    + "\n==== START logs for container a ====\n{ not json\n==== END logs for container a ====\n"
    + json.dumps(as_list(ITEMS[1:])),
    "logs after a plain List": json.dumps({"apiVersion": "v1", "items": ITEMS, "kind": "List"})
    + "\n==== START logs for container a ====\n{ not json==== END logs for container a ====\n",
    "a mis-cased list": json.dumps(as_list(ITEMS) | {"kind": "list"}),
    "nulls": json.dumps(as_list(map(with_nulls, ITEMS))),
    "the newer Event API": json.dumps(as_list(map(modern, ITEMS))),
    "kinds that we do not use": json.dumps(
        as_list(
            [
                {"kind": "Service", "spec": 1},
                {"apiVersion": "longhorn.io/v1", "kind": "Node", "metadata": {"name": "x"}},
                *ITEMS,
            ]
        )
    ),
    "YAML": yaml.safe_dump(json.loads(PRETTY)),
    "YAML in UTF-16 with no mark": yaml.safe_dump(json.loads(PRETTY)).encode("utf-16-le"),
    "YAML with aliases": yaml.safe_dump(as_list(ITEMS)),
    "YAML documents": "# saved\n---\n"
    + yaml.safe_dump_all(ITEMS).replace("'yes'", "yes").replace("'6'", "6")
    + "---\n",
}


@pytest.fixture(params=[stream.BLOCK, 2048], ids=["one block", "many blocks"])
def explain(request, monkeypatch, cli, tmp_path):
    monkeypatch.setattr(stream, "BLOCK", request.param)

    def run(content):
        (tmp_path / "dump").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("explain", "-f", tmp_path / "dump", "-o", "json")

    return run


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_answer(explain, content):
    clean = explain(PRETTY).json
    assert clean["pods"][0]["fixes"][0]["text"] == "Request 3.6 CPUs"
    assert explain(content).json == clean


def test_a_folder_as_cluster_info_dump_writes_it(cli, tmp_path):
    (tmp_path / "out/shop/api").mkdir(parents=True)
    (tmp_path / "out/shop/api/logs.txt").write_text("not a dump")
    for kind, path in zip(KINDS, ("nodes.json", "shop/pods.json", "shop/events.json"), strict=True):
        (tmp_path / "out" / path).write_text(json.dumps({"kind": f"{kind}List", "items": bare(kind)}))
    (tmp_path / "out/shop/services.json").write_text('{"kind": "ServiceList", "items": null}')
    assert cli("explain", "-f", tmp_path / "out", "-o", "json").json == cli("explain", "-f", ITEMS, "-o", "json").json


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)
BROKEN = {
    "empty": (" \n", "it is empty"),
    "only a warning": ("No resources found in shop namespace.\n", "it is empty"),
    "cut JSON": (PRETTY[: len(PRETTY) // 2], "cut off"),
    "cut YAML": (FORMS["YAML"][: FORMS["YAML"].rindex("\n- ")], "cut off"),
    "cut gzip": (FORMS["gzip"][:-30], "cut off"),
    "a table": ("NAMESPACE   NAME   READY\nshop  api  0/1\n", "a table"),
    "a table with no header": ("api  0/1  Pending\n", "not Kubernetes objects"),
    "an error": ("Error from server (Forbidden): pods is forbidden\n", "pods is forbidden"),
    "a Status": ('{"kind": "Status", "message": "who are you"}', "who are you"),
    "other JSON": ('{"name": "my-package"}', "no Kubernetes objects"),
    "numbers": ("[1, 2]", "other than Kubernetes objects"),
    "binary": (bytes(range(256)), "neither JSON nor YAML"),
    "zip": (b"PK\x03\x04\x14", "unpack it first"),
    "deep JSON": ("[" * 100_000, "nests"),
    "deep YAML": ("a: " + "[" * 100_000, "nest"),
    "aliases": (BOMB, "aliases expand"),
}


@pytest.mark.parametrize(("content", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_dump_gets_one_line(explain, content, cause):
    ran = explain(content)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert all(part in ran.err for part in ("ERR ", "dump: ", cause, "kubectl get"))


def test_size_limits(explain, monkeypatch):
    assert "unpacks to more than" in explain(gzip.compress(b"[" + b" " * (80 << 20))).err
    monkeypatch.setattr(stream, "MOST_BYTES", 5000)
    assert "larger than the limit" in explain(FORMS["gzip"]).err


def test_a_dump_is_dated_by_its_past(cli):
    later = thing(
        "Namespace",
        "x",
        meta={"creationTimestamp": "2026-03-02T10:07:00Z", "deletionTimestamp": "2026-03-02T12:00:00Z"},
    )
    assert "Pending for 7 min" in cli("explain", "-f", [*ITEMS, later]).out


def test_a_malformed_pod_never_reads_as_ok(cli):
    for ran in (cli("check", [pod("odd", status={"phase": "Pen"})]), cli("explain", "-f", [pod("odd", "lots")])):
        assert (ran.code, ran.out) == (2, "")
        assert "shop/odd is malformed" in ran.err


@pytest.mark.parametrize("written", ["pod", "POD"])
def test_a_pod_with_a_miscased_kind_never_reads_as_ok(cli, written):
    for others in ([], ITEMS[:3]):
        ran = cli("explain", "-f", [*others, STUCK | {"kind": written}])
        assert ran.code == 2
        assert f"shop/api is malformed (its kind is written {written}, not Pod)" in ran.err


def test_an_object_with_a_miscased_kind_is_named(cli):
    miscased = thing("Deployment", "web") | {"kind": "deployment"}
    custom = miscased | {"apiVersion": "example.com/v1"}
    reason = "its kind is written deployment, not Deployment"
    skipped = cli("explain", "-f", [*ITEMS, miscased], "-o", "json").json["skipped"]
    assert skipped == [{"kind": "Deployment", "namespace": "shop", "name": "web", "reason": reason}]
    assert cli("explain", "-f", [*ITEMS, custom], "-o", "json").json["skipped"] == []
    assert reason in cli("fit", [miscased], "-f", ITEMS).err
