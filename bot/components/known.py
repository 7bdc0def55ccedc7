"""Which program does which job. What one vendor calls a thing is a row here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.components.programs import Program, named, programs, words_of
from bot.model import kinds
from bot.model.memo import once_per_snapshot
from bot.model.snapshot import Snapshot

_NETWORK_PLUGINS = (
    "calico-node", "canal", "cilium", "anetd", "netd", "flannel(-ds.*)?", "weave-net", "aws-node", "azure-cni.*",
    "azure-cns", "antrea-agent", "kindnet", "kube-router", "kube-ovn-cni", "ovnkube-node", "sdn", "multus(-ds.*)?",
    "terway.*", "istio-cni-node", "linkerd-cni",
)  # fmt: skip
_CHAINED = ("multus", "istio", "linkerd")  # these only add to another plugin
NETWORK_OPERATORS = "tigera-operator|cilium-operator|network-operator"
_ANSWERS_WEBHOOKS = ("webhook", "admission", "injector", "manager", "controller")  # the likeliest first


class TaintOwner(NamedTuple):
    """The program that lifts a start-up taint."""

    title: str
    on_each_node: str = ""  # the pattern of its DaemonSet's name
    central: str = ""  # and of the controller that takes the taint off
    is_only_a_signal: bool = False  # once the agent is ready, nothing is lost by removing the taint


TAINT_OWNERS = {
    "node.cloudprovider.kubernetes.io/uninitialized": TaintOwner(
        "the cloud controller manager",
        on_each_node="cloud-node-manager",
        central="cloud-controller(-manager)?|ccm|cpi|cloud-provider.*",
    ),
    "node.cilium.io/agent-not-ready": TaintOwner(
        "the Cilium agent", "cilium|anetd", central="cilium-operator", is_only_a_signal=True
    ),
    "cni.istio.io/not-ready": TaintOwner("Istio's CNI agent", "istio-cni-node", central="istiod"),
    "karpenter.sh/unregistered": TaintOwner("Karpenter", central="karpenter(-controller)?"),
}
CSI_TAINT = "/agent-not-ready"  # after the driver's name


class Injector(NamedTuple):
    title: str
    program: str
    how_to_enable: str


# By the image that stands in a template until a webhook replaces it.
PLACEHOLDER_IMAGES = {"auto": Injector("Istio's injector", "istiod.*", "istio-injection=enabled")}

# By an injected container that breaks pod security rules: the way to do without it.
WITHOUT_PRIVILEGES = {
    "istio-init": "install Istio's CNI agent, so that it injects no privileged container",
    "linkerd-init": "install Linkerd's CNI plugin, so that it injects no privileged container",
    "kuma-init": "turn on Kuma's CNI, so that it injects no privileged container",
    "consul-connect-inject-init": "turn on Consul's CNI, so that it injects no privileged container",
}


class InjectedResource(NamedTuple):
    """A request that a webhook adds, and that no device plugin serves."""

    why: str
    advice: str


_TOPOLVM = InjectedResource(
    "TopoLVM's webhook injects it for a scheduler extender",
    "configure TopoLVM's scheduler extender, or turn off its pod webhook, and recreate the pod",
)
INJECTED_RESOURCES = {
    "vpc.amazonaws.com/pod-eni": InjectedResource(
        "a webhook injects it for a SecurityGroupPolicy, and only nodes with a trunk interface offer it",
        "use instance types that support trunking, with ENABLE_POD_ENI set on the VPC CNI",
    ),
    "vpc.amazonaws.com/PrivateIPv4Address": InjectedResource(
        "a webhook injects it into Windows pods, and nodes offer it once Windows address management is on",
        "set enable-windows-ipam in the ConfigMap amazon-vpc-cni, and check the cluster's role",
    ),
    "topolvm.io/capacity": _TOPOLVM,
    "topolvm.cybozu.com/capacity": _TOPOLVM,
}

# By a resource that its plugin finds no device for: what the nodes usually lack.
DEVICE_NEEDS = {
    "devices.kubevirt.io/kvm": "Nodes need /dev/kvm: turn on (nested) virtualisation, or KubeVirt's slow useEmulation.",
}
_ADVERTISES_NOTHING = ("exporter", "monitor", "discovery", "labeller", "validator", "toolkit", "driver", "csi", "cni")

_SAYS_NOTHING = frozenset(
    {"csi", "com", "io", "org", "net", "dev", "cloud", "k8s", "kubernetes", "sigs", "driver", "storage", "cluster"}
    | {"provisioner", "scheduler", "service", "svc", "webhook", "webhooks"}
)


@once_per_snapshot
def network_plugins(snapshot: Snapshot) -> list[Program]:
    """The main one first."""
    found = [program for program in named(snapshot, "|".join(_NETWORK_PLUGINS)) if program.is_daemon]
    found = found or [program for program in programs(snapshot) if program.is_daemon and program.has_word("cni")]
    return sorted(found, key=is_chained)


def is_chained(plugin: Program) -> bool:
    return any(word in plugin.name for word in _CHAINED)


def is_named_in(plugin: Program, message: str) -> bool:
    return any(word in message.lower() for word in _telling(plugin.name) if word not in ("node", "cni", "kube", "ds"))


def namesakes(driver: str, registered: Iterable[str]) -> list[str]:
    """Other drivers that hold this one's own words, as one that a provider has renamed does."""
    own = set(_own_words(driver))
    return [other for other in registered if own and own <= set(words_of(other))]


@once_per_snapshot
def node_plugins(snapshot: Snapshot, driver: str) -> list[Program]:
    """A driver may have a DaemonSet for each operating system."""
    plugins = [
        program
        for program in programs(snapshot)
        if program.is_daemon and (program.has_word("registrar") or program.has_word("csi"))
    ]
    return _called(plugins, _own_words(driver)) or _by_elimination(plugins, driver, snapshot)


def _by_elimination(plugins: Sequence[Program], driver: str, snapshot: Snapshot) -> list[Program]:
    """Where the names have nothing in common: the one that no other driver claims, and that runs where it does."""
    nodes_by_driver: dict[str, set[str]] = {}
    for csi_node in snapshot.list(kinds.CSI_NODE):
        for name in csi_node.drivers:
            nodes_by_driver.setdefault(name, set()).add(csi_node.name)
    if driver not in nodes_by_driver:
        return []
    claimed = [plugin for other in nodes_by_driver for plugin in _called(plugins, _own_words(other))]
    possible = []
    for plugin in plugins:
        ready_on = {pod.node for pod in plugin.pods if pod.ready}
        if plugin not in claimed and ready_on and ready_on <= nodes_by_driver[driver]:
            possible.append(plugin)
    return possible if len(possible) == 1 else []


@once_per_snapshot
def provisioner(snapshot: Snapshot, name: str, job: str = "provisioner") -> Program | None:
    """For a CSI driver this is its controller. With `job`, it is whichever has that sidecar, such as the attacher."""
    candidates = []
    for program in programs(snapshot):
        does_the_job = program.has_word(job) or (program.has_word("csi") and program.has_word("controller"))
        if does_the_job and (program.has_word("csi") or not is_csi(name)):
            candidates.append(program)
    found = _called(candidates, _own_words(name))
    for plugin in () if found or not is_csi(name) else node_plugins(snapshot, name):
        found += _called(candidates, words_of(plugin.name)[:1])
    return max(found, key=lambda program: (program.has_word(job), _shared_words(program, name)), default=None)


def is_csi(provisioner: str) -> bool:
    return "." in provisioner and "/" not in provisioner


@once_per_snapshot
def scheduler(snapshot: Snapshot, name: str) -> Program | None:
    """Airflow and others have a scheduler too, so only a program's own name counts."""
    wanted = {*_telling(name), "scheduler"}
    exact = [program for program in programs(snapshot) if program.name == name]
    alike = [program for program in programs(snapshot) if len(wanted) > 1 and wanted <= set(words_of(program.name))]
    return next(iter(exact or alike), None)


@once_per_snapshot
def device_plugin(snapshot: Snapshot, resource: str) -> Program | None:
    plugins = [program for program in programs(snapshot) if program.is_daemon and "device-plugin" in program.name]
    vendor, _, device = resource.partition("/")
    found = _called(plugins, _telling(device)[:1]) if device != "gpu" else []
    found = found or _called(plugins, _telling(vendor)[-1:])
    return max(found, key=lambda program: len(program.pods), default=None)


@once_per_snapshot
def daemons_of_vendor(snapshot: Snapshot, resource: str) -> list[Program]:
    """Those that bear the name in a resource's domain, and are not seen to have another job than to advertise it."""
    daemons = [program for program in programs(snapshot) if program.is_daemon]
    found = _called(daemons, _telling(resource.partition("/")[0])[-1:])
    return [daemon for daemon in found if not any(map(daemon.has_word, _ADVERTISES_NOTHING))]


@once_per_snapshot
def backend(snapshot: Snapshot, namespace: str, service: str) -> Program | None:
    """The program behind a webhook's Service. Services are not read, so it goes by the names."""
    neighbours = [program for program in programs(snapshot) if program.namespace == namespace]
    if exact := [program for program in neighbours if program.name in (service, service.rpartition("-")[0])]:
        return max(exact, key=lambda program: len(program.name))
    wanted = set(_telling(service))
    alike = [program for program in neighbours if wanted and wanted <= set(words_of(program.name))]
    for word in _ANSWERS_WEBHOOKS:
        alike = [program for program in alike if word in program.name] or alike
    return alike[0] if len(alike) == 1 else None


def _telling(name: str) -> list[str]:
    return [word for word in words_of(name) if word not in _SAYS_NOTHING]


def _own_words(driver: str) -> list[str]:
    """Without its maker's domain, which its sister drivers share: `efs` for `efs.csi.aws.com`."""
    domain, _, path = driver.partition("/")
    if len(_telling(path)) == 1:  # such as `local`, which many have
        return [*_telling(path), *_telling(domain)[:1]]
    return _telling(path) or _telling(".".join(domain.split(".")[:-2])) or _telling(domain)[:1]


def _called(candidates: Iterable[Program], words: Sequence[str]) -> list[Program]:
    return [program for program in candidates if words and all(map(program.has_word, words))]


def _shared_words(program: Program, name: str) -> int:
    return len([word for word in _telling(name) if program.has_word(word)])
