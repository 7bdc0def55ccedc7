"""A device that no node offers: what they offer instead, and who should advertise it."""

from tests.support.components import crashing, program
from tests.support.devices import (
    ATTRIBUTES,
    DRIVER,
    claim_template,
    device,
    device_class,
    from_template,
    resource_slice,
    wanting,
)
from tests.support.objects import GPU, commands_of, costs_of, first_finding, node, pod, told, words

SLICE = "nvidia.com/mig-1g.10gb"
CARD, PORT = "devices.acme.io/card", "devices.acme.io/port"
WITHOUT_CARD = node("w1", more={CARD: "0", PORT: "8"})


def asking(resource, *items):
    return first_finding([*items, pod("web", more={resource: "1"})])


def test_slices_are_offered_for_a_whole_device_and_the_plugin_is_not_blamed():
    plugin = program("DaemonSet", "nvidia-device-plugin", "g1")
    finding = asking(GPU, node("g1", more={GPU: "0", SLICE: "7"}), *plugin)
    assert words(finding.summary).endswith(f"offers any (some offer `{SLICE}`).")
    assert words(finding.fixes[0].advice.text) == f"ask for `{SLICE}` instead, if that will do"
    assert "less memory and speed" in costs_of(finding.fixes[0])
    assert "log" not in told(finding)


def test_a_whole_device_is_offered_for_a_slice_at_no_loss():
    fix = asking(SLICE, node("g1", more={GPU: "1"})).fixes[0]
    assert (words(fix.advice.text), costs_of(fix)) == (f"ask for `{GPU}` instead, if that will do", "")


def test_another_device_of_the_vendor_is_named_but_not_offered():
    finding = asking(CARD, node("w1", more={PORT: "8"}))
    assert f"(some offer `{PORT}`)" in words(finding.summary)
    assert "instead" not in told(finding)


def test_the_vendor_s_daemon_finds_no_device():
    finding = asking(CARD, WITHOUT_CARD, *program("DaemonSet", "acme-handler", "w1"))
    assert words(finding.summary).endswith("(system/acme-handler-w1) runs on w1, which lists it with 0.")
    assert commands_of(finding.fixes[0]) == ["kubectl -n system logs acme-handler-w1"]


def test_the_vendor_s_daemon_crashes():
    finding = asking(CARD, WITHOUT_CARD, *program("DaemonSet", "acme-handler", "w1", ailing={"w1": crashing()}))
    assert "(system/acme-handler-w1) keeps crashing" in words(finding.summary)


def test_a_daemon_with_another_job_is_not_taken_for_the_plugin():
    finding = asking(CARD, WITHOUT_CARD, *program("DaemonSet", "acme-exporter", "w1"))
    assert words(finding.summary).endswith("so its device plugin has stopped, or finds no usable device.")


def test_what_nodes_need_for_a_known_device_is_said():
    kvm = "devices.kubevirt.io/kvm"
    assert "/dev/kvm" in costs_of(asking(kvm, node("w1", more={kvm: "0"})).fixes[0])


def claiming_a_whole_card(published):
    classes = [
        device_class(name, f"device.driver == '{DRIVER}' && {ATTRIBUTES}.type == '{name}'") for name in ("card", "part")
    ]
    wants = [claim_template("gpu", wanting(of="card")), pod("web", **from_template())]
    return first_finding([node("g1"), *classes, published, *wants])


def test_a_driver_that_publishes_other_devices_is_not_blamed():
    finding = claiming_a_whole_card(resource_slice("g1", device(type="part")))
    assert words(finding.summary).endswith("publishes only other devices, with `type` `part` (of the class `part`).")
    assert "with the class `part`" in words(finding.fixes[0].advice.text)
    assert finding.root_cause is None


def test_another_driver_s_devices_are_not_offered():
    finding = claiming_a_whole_card(resource_slice("g1", device(type="part"), driver="nic.example.com"))
    assert words(finding.summary).endswith("no ResourceSlice publishes one for any node.")
