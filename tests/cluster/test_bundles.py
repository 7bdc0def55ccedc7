"""Folders and archives, laid out as support tools write them."""

import gzip
import io
import json
import sys
import tarfile

import pytest
import yaml

from bot.cluster.dumps import archive, stream, yaml_dump
from bot.cluster.dumps.load import Dumps
from bot.model import kinds
from tests.support.objects import as_list, event, node, pod, thing

NODE = node("w1")
DNS = pod("dns", on="w1", namespace="kube-system")
WEB = pod("web", "1", on="w1")
STUCK = pod("api", "6")
REFUSAL = event(STUCK, "FailedScheduling", "0/1 nodes are available: 1 Insufficient cpu.")
PODS_BY_NAMESPACE = {
    "default": [],
    "kube-node-lease": [],
    "kube-public": [],
    "kube-system": [DNS],
    "shop": [WEB, STUCK],
}
DEFAULT_NAMESPACES = {"kube-system": [DNS], "default": []}
SERVICE = {"metadata": {"name": "kubernetes", "namespace": "default"}, "spec": {"type": "ClusterIP"}}
REPLICATION_CONTROLLER = {"metadata": {"name": "old", "namespace": "shop"}, "spec": {"template": {}}}
LOG = b'---\n{"kind": "Pod"\n\xff\n==== END logs for container x of pod a/b ====\n' * 50 + b"no end of line"


def bare(items):
    return [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]


def typed(kind, items):
    return {"kind": f"{kind}List", "apiVersion": "v1", "metadata": {}, "items": bare(items) or None}


def kindless(_kind, items):
    return {"metadata": {"resourceVersion": "1"}, "items": bare(items) or None}


def array(_kind, items):
    return bare(items)


def as_json(value):
    return json.dumps(value, indent=2).encode()


def as_yaml(value):
    return b"---\n" + yaml.safe_dump(json.loads(json.dumps(value))).encode()


def events_in(namespace):
    return [REFUSAL] if namespace == "shop" else []


def support_bundle(listed=typed, pods=PODS_BY_NAMESPACE):
    longhorn_nodes = [{"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "disk"}}]
    files = {
        "version.yaml": b"apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
        "analysis.json": as_json([{"name": "check", "involvedObject": {"kind": "Pod", "name": "api"}}]),
        "cluster-resources/nodes.json": as_json(listed("Node", [NODE])),
        "cluster-resources/nodes-errors.json": b"null",
        "cluster-resources/ingress-errors.json": b'{"shop": "forbidden"}',
        "cluster-resources/namespaces.json": as_json(listed("Namespace", [thing("Namespace", name) for name in pods])),
        "cluster-resources/services/default.json": as_json(listed("Service", [SERVICE])),
        "cluster-resources/custom-resources/nodes.longhorn.io/shop.json": as_json(longhorn_nodes),
        "cluster-resources/custom-resources/nodes.longhorn.io/shop.yaml": as_yaml(longhorn_nodes),
        "cluster-resources/pods/logs/shop/api/app.log": LOG,
        "cluster-resources/pods/._shop.json": b"\0\5\x16\7",
    }
    for namespace, its_pods in pods.items():
        files[f"cluster-resources/pods/{namespace}.json"] = as_json(listed("Pod", its_pods))
        files[f"cluster-resources/events/{namespace}.json"] = as_json(listed("Event", events_in(namespace)))
    return files


def must_gather(pods=PODS_BY_NAMESPACE):
    files = {
        "event-filter.html": b"<html>",
        "monitoring/prometheus/rules.json": b'{"status": "success", "data": {"cut',
        "cluster-scoped-resources/core/nodes/w1.yaml": as_yaml(NODE),
        "cluster-scoped-resources/config.openshift.io/nodes.yaml": b"kind: Node\n: not even parsed {",
    }
    for namespace, its_pods in pods.items():
        files[f"namespaces/{namespace}/{namespace}.yaml"] = as_yaml(thing("Namespace", namespace))
        files[f"namespaces/{namespace}/core/pods.yaml"] = as_yaml(typed("Pod", []) | {"items": its_pods})
        files[f"namespaces/{namespace}/core/events.yaml"] = as_yaml(typed("Event", events_in(namespace)))
        for its_pod in its_pods:
            name = its_pod["metadata"]["name"]
            files[f"namespaces/{namespace}/pods/{name}/{name}.yaml"] = as_yaml(its_pod)
            files[f"namespaces/{namespace}/pods/{name}/app/app/logs/current.log"] = LOG
    return {f"quay-io-openshift-sha256-0a/{name}": content for name, content in files.items()}


def cluster_info(ending, pods=PODS_BY_NAMESPACE):
    write = as_json if ending == "json" else as_yaml
    files = {f"nodes.{ending}": write(typed("Node", [NODE]))}
    for namespace, its_pods in pods.items():
        lists = {
            "events": typed("Event", events_in(namespace)),
            "replication-controllers": typed("ReplicationController", [REPLICATION_CONTROLLER] * (namespace == "shop")),
            "services": typed("Service", [SERVICE] * (namespace == "default")),
            "pods": typed("Pod", its_pods),
        }
        files |= {f"{namespace}/{name}.{ending}": write(value) + b"\n" for name, value in lists.items()}
        for its_pod in its_pods:
            name = f"{namespace}/{its_pod['metadata']['name']}"
            marker = f"logs for container app of pod {name} ====\n".encode()
            files[f"{name}/logs.txt"] = b"==== START " + marker + LOG + b"==== END " + marker
    return files


def tar_of(files, *members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(f"bundle/{name}")
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
        for member in members:
            tar.addfile(member)
    return packed.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "saved").write_bytes(content)
        return tmp_path / "saved"

    return save


@pytest.fixture(params=["folder", "tar.gz"])
def packed(request, tmp_path, saved):
    def pack(files):
        if request.param == "tar.gz":
            return saved(gzip.compress(tar_of(files)))
        for name, content in files.items():
            (tmp_path / "bundle" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "bundle" / name).write_bytes(content)
        return tmp_path / "bundle"

    return pack


@pytest.fixture
def plain_answer(cli):
    return cli("explain", "-f", [NODE, DNS, WEB, STUCK, REFUSAL], "-o", "json").json


def snapshot_of(path):
    return Dumps().read([str(path)]).builder.publish()


LAYOUTS = {
    "a support bundle": support_bundle,
    "a support bundle without kinds": lambda **options: support_bundle(kindless, **options),
    "a support bundle of bare arrays": lambda **options: support_bundle(array, **options),
    "a must-gather": must_gather,
    "cluster-info dump": lambda **options: cluster_info("json", **options),
    "cluster-info dump -o yaml": lambda **options: cluster_info("yaml", **options),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_answer_of_a_plain_dump(cli, packed, plain_answer, layout):
    path = packed(layout())
    ran = cli("explain", "-f", path, "-o", "json")
    assert (ran.code, ran.json) == (1, plain_answer)
    assert ran.err.startswith("NOTE Skipped ")
    assert ran.err.count("\n") == 1
    snapshot = snapshot_of(path)
    assert (len(snapshot.nodes), len(snapshot.by_node["w1"])) == (1, 2)
    assert not snapshot.knows(kinds.REPLICA_SET)


@pytest.mark.parametrize("block", [stream.BLOCK, 301, 302, 317])
@pytest.mark.parametrize("farewell", [b"", b"Cluster info dumped to standard output\n"])
@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_cluster_info_dump_on_standard_output(cli, saved, plain_answer, monkeypatch, ending, farewell, block):
    if not farewell:
        monkeypatch.setattr(stream, "BLOCK", block)
    ran = cli("explain", "-f", saved(b"".join(cluster_info(ending).values()) + farewell), "-o", "json")
    assert (ran.json, ran.err) == (plain_answer, "")


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_standard_output_that_is_cut_off_within_a_log_is_refused(cli, saved, ending):
    whole = b"".join(cluster_info(ending).values())
    ran = cli("explain", "-f", saved(whole[: whole.index(b"no end of line")]))
    assert ran.code == 2
    assert "cut off" in ran.err


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["tar", "tar.gz"])
def test_an_archive_on_standard_input(cli, monkeypatch, plain_answer, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(tar_of(support_bundle())))))
    assert cli("explain", "-f", "-", "-o", "json").json == plain_answer


ONLY_TWO = "Only the pods of default and kube-system are in view"


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_some_namespaces_are_not_taken_for_all(cli, packed, layout):
    path = packed(layout(pods=DEFAULT_NAMESPACES))
    for command in ("explain", "capacity", "nodes"):
        ran = cli(command, "-f", path)
        assert (ran.code, ONLY_TWO in " ".join(ran.out.split())) == (0, True)
    for ran in (cli("explain", "-f", path, "-o", "json"), cli("capacity", "-f", path, "-o", "csv"), cli("check", path)):
        assert (ran.code, f"NOTE {ONLY_TWO}" in ran.err) == (0, True)


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_nor_are_they_on_standard_output(cli, saved, ending):
    ran = cli("check", saved(b"".join(cluster_info(ending, DEFAULT_NAMESPACES).values())))
    assert (ran.code, ONLY_TWO in ran.err) == (0, True)


def test_a_namespace_whose_pods_were_forbidden_is_not_in_view(packed):
    files = support_bundle()
    del files["cluster-resources/pods/shop.json"]
    in_view = snapshot_of(packed(files)).gaps.only_namespaces
    assert in_view == ("default", "kube-node-lease", "kube-public", "kube-system")


def test_a_folder_is_not_taken_for_a_namespace(packed):
    files = {"pods.json": as_json(typed("Pod", [DNS, STUCK])), "pvcs.json": as_json(typed("PersistentVolumeClaim", []))}
    snapshot = snapshot_of(packed(files))
    assert (snapshot.gaps.only_namespaces, snapshot.knows(kinds.VOLUME_CLAIM)) == (None, True)


NO_CLAIMS = as_json(typed("PersistentVolumeClaim", []))
ELSEWHERE = as_json(typed("PersistentVolumeClaim", [thing("PersistentVolumeClaim", "data", "kube-system")]))
EMPTY_LISTS = {
    "in every namespace": ({"pvcs/shop.json": NO_CLAIMS, "pvcs/kube-system.json": b"[]"}, kinds.VOLUME_CLAIM, True),
    "in another namespace": ({"pvcs/default.json": NO_CLAIMS}, kinds.VOLUME_CLAIM, False),
    "objects in another namespace": ({"pvcs/kube-system.json": ELSEWHERE}, kinds.VOLUME_CLAIM, False),
    "of the cluster": ({"storage-classes.json": b"null"}, kinds.STORAGE_CLASS, True),
    "beside an error": ({"pvs.json": b"[]", "pvs-errors.json": b'["forbidden"]'}, kinds.VOLUME, False),
    "an empty file": ({"pvs.json": b""}, kinds.VOLUME, False),
}


@pytest.mark.parametrize(("files", "kind", "is_known"), EMPTY_LISTS.values(), ids=EMPTY_LISTS)
def test_an_empty_list_speaks_only_for_what_was_listed(packed, files, kind, is_known):
    more = {f"cluster-resources/{name}": content for name, content in files.items()}
    assert snapshot_of(packed(support_bundle() | more)).knows(kind) == is_known


CALM = {"calm.json": as_json(as_list([NODE, DNS, WEB]))}
WHOLE = as_json(as_list([STUCK, pod("other")]))
DAMAGED = {
    "cut JSON": ("more.json", WHOLE[:-200]),
    "cut in the first object": ("more.json", WHOLE[:50]),
    "cut YAML": ("more.yaml", as_yaml(typed("Pod", [STUCK]))[:-150]),
    "cut before any item": ("more.yaml", b"apiVersion: v1\nitems:\n"),
    "cut without kinds": ("more.json", as_json(bare([STUCK]))[:-20]),
    "cut gzip": ("more.json.gz", gzip.compress(WHOLE)[:-30]),
    "badly redacted": ("more.json", WHOLE.replace(b'"api"', b"***HIDDEN***")),
    "no pods were written": ("shop/pods.json", b""),
    "an error for the pods": ("shop/pods.json", b"Error from server (Forbidden)"),
}


@pytest.mark.parametrize(("name", "content"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_dump_is_never_an_all_clear(cli, packed, name, content):
    path = packed(CALM | {name: content})
    for ran in (
        cli("explain", "-f", path),
        cli("explain", "shop/api", "-f", path),
        cli("capacity", "-f", path),
        cli("check", path),
        cli("fit", [pod("new")], "-f", path),
    ):
        assert (ran.code, ran.out, name in ran.err) == (2, "", True)


def test_what_is_stuck_is_told_despite_a_damaged_dump(cli, packed):
    ran = cli("explain", "-f", packed(CALM | {"a.json": WHOLE, "b.json": WHOLE[:-200]}), "-o", "json")
    assert (ran.code, len(ran.json["pods"])) == (1, 2)
    assert "b.json` (the JSON is cut off) could not be read" in ran.err


STRAYS = {
    "ticket.json": b'{"subject": "help"}',
    "Chart.yaml": b"apiVersion: v2\nname: shop\n",
    "empty.json": b"",
    "numbers.json": b"[1, 2]",
    "nothing.json": b"[]",
    "broken.yaml": b"a: [",
    "crictl/pods.json": b'{"items": [{"id": "1", "metadata": {"name": "x"}}]}',
    "secrets.json": b'{"kind": "SecretList", "items": [{"cut',
    "inner.tar.gz": gzip.compress(tar_of({"pods.json": WHOLE})),
}


def test_stray_files_get_one_note(cli, packed):
    ran = cli("explain", "-f", packed(CALM | STRAYS), "-o", "json")
    assert (ran.code, ran.err.count("\n")) == (0, 1)
    assert all(part in ran.err for part in ("Skipped 9 files", "Chart.yaml", "6 more"))


def test_stray_files_alone_are_an_error(cli, packed):
    ran = cli("explain", "-f", packed(STRAYS))
    assert (ran.code, "holds no .json or .yaml file with Kubernetes objects" in ran.err) == (2, True)


def test_a_manifest_folder_may_hold_stray_files(cli, packed):
    ran = cli("fit", packed({"pod.yaml": as_yaml(pod("new")), "values.yaml": b"size: 1"}), "-f", [NODE, DNS, WEB])
    assert (ran.code, "values.yaml" in ran.err) == (0, True)


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_file_name_stays_text(cli, packed, form):
    ran = cli("explain", "-f", packed(CALM | {"\x1b[2J[red]{x}\nERR \udcff.json": b"{}"}), "-o", form)
    said = ran.out + ran.err
    assert (ran.code, "\x1b" in said, "\nERR" in said, "[red]{x}" in said) == (0, False, False, True)


def test_links_and_odd_members_lead_nowhere(cli, saved, tmp_path):
    (tmp_path / "outside.json").write_bytes(WHOLE)
    members = []
    for member_type in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE, tarfile.DIRTYPE):
        member = tarfile.TarInfo("pods.json")
        member.type, member.linkname = member_type, str(tmp_path / "outside.json")
        members.append(member)
    ran = cli("explain", "-f", saved(tar_of(CALM | {"../../up.json": b"{}"}, *members)))
    assert ran.code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.json", "saved"]


TAR = tar_of(CALM | {"more.json": WHOLE})
SECOND_HEADER = TAR.index(b"bundle/more.json")
BROKEN_ARCHIVES = {
    "between members": TAR[:SECOND_HEADER],
    "in a header": TAR[: SECOND_HEADER + 100],
    "in a member": TAR[: SECOND_HEADER + 600],
    "a wrong header": TAR.replace(b"bundle/more.json", b"bundle/mere.json"),
    "cut gzip": gzip.compress(TAR)[:-40],
    "a wrong checksum": gzip.compress(TAR)[:-8] + bytes(8),
}


@pytest.mark.parametrize("block", [stream.BLOCK, 1024])
@pytest.mark.parametrize("content", BROKEN_ARCHIVES.values(), ids=BROKEN_ARCHIVES)
def test_a_broken_archive_is_refused(cli, saved, monkeypatch, content, block):
    monkeypatch.setattr(stream, "BLOCK", block)
    ran = cli("explain", "-f", saved(content))
    assert (ran.code, ran.out, "cut off or damaged" in ran.err) == (2, "", True)


ALIASES = b"kind: Service\na: &a [1, 2, 3]\nb: [*a, *a]\n"
PADDED = gzip.compress(b'{"kind": "Service"}' + b" " * 30_000)
LIMITS = {
    "size": (stream, "MOST_BYTES", 50_000, "log", bytes(30_000), "larger than the limit"),
    "size of gzip within": (stream, "MOST_BYTES", 50_000, "json.gz", PADDED, "larger than the limit"),
    "aliases": (yaml_dump, "MOST_ALIASED", 10, "yaml", ALIASES, "aliases expand"),
    "members": (archive, "MOST_MEMBERS", 2, "log", b"", "more than 2 files"),
}


@pytest.mark.parametrize("row", LIMITS.values(), ids=LIMITS)
def test_the_members_of_an_archive_share_its_limits(cli, saved, monkeypatch, row):
    module, limit, value, ending, content, cause = row
    monkeypatch.setattr(module, limit, value)
    one = CALM | {f"a.{ending}": content}
    assert cli("explain", "-f", saved(tar_of(one))).code == 0
    assert cause in cli("explain", "-f", saved(tar_of(one | {f"b.{ending}": content}))).err


def test_an_archive_may_not_expand_or_nest_without_bound(cli, saved):
    assert "unpacks to more than" in cli("check", saved(gzip.compress(tar_of(CALM | {"a.log": bytes(80 << 20)})))).err
    assert "nests" in cli("check", saved(tar_of(CALM | {"a.yaml": b"kind: Pod\nspec: " + b"[" * 300 + b"]" * 300}))).err
