import pytest

from bot.components import known
from tests.support.components import csi_node, csi_plugin, program
from tests.support.objects import builder_of


def snapshot_of(*groups):
    return builder_of([item for group in groups for item in group]).publish()


PLUGINS = ("ebs-csi-node", "efs-csi-node", "csi-cephfsplugin", "csi-azuredisk-node", "pdcsi-node", "openebs-lvm-node")


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        ("ebs.csi.aws.com", ["ebs-csi-node"]),
        ("efs.csi.aws.com", ["efs-csi-node"]),
        ("fsx.csi.aws.com", []),
        ("cephfs.csi.ceph.com", ["csi-cephfsplugin"]),
        ("rbd.csi.ceph.com", []),
        ("disk.csi.azure.com", ["csi-azuredisk-node"]),
        ("pd.csi.storage.gke.io", ["pdcsi-node"]),
    ],
)
def test_a_driver_is_not_taken_for_its_sisters(driver, expected):
    snapshot = snapshot_of(*(csi_plugin(name, "w1") for name in PLUGINS))
    assert [plugin.name for plugin in known.node_plugins(snapshot, driver)] == expected


@pytest.mark.parametrize(("others", "expected"), [(["ebs-csi-node"], ["zephyr"]), (["aeolus"], [])])
def test_a_plugin_of_another_name_is_found_only_if_no_other_could_be_it(others, expected):
    registered = [csi_node("w1", "ebs.csi.aws.com", "block.vendor.example")]
    snapshot = snapshot_of(registered, *(csi_plugin(name, "w1") for name in ("zephyr", *others)))
    assert [plugin.name for plugin in known.node_plugins(snapshot, "block.vendor.example")] == expected


@pytest.mark.parametrize(
    ("service", "expected"),
    [("policy-svc", "policy"), ("policy-reports", "policy-reports"), ("audit-webhook", "audit-manager"), ("x", None)],
)
def test_the_program_behind_a_service(service, expected):
    snapshot = snapshot_of(*(program("Deployment", name) for name in ("policy", "policy-reports", "audit-manager")))
    found = known.backend(snapshot, "system", service)
    assert (found and found.name) == expected
