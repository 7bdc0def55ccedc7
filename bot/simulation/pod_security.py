"""The Pod Security Standards, baseline and restricted. Each rule that is broken comes with the patch that meets it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bot.model.proposals import JsonObject
from bot.model.security import SecurityContext
from bot.model.spec import Container, PodSpec
from bot.model.text import Code, Fact

ENFORCE = "pod-security.kubernetes.io/enforce"
PRIVILEGED, BASELINE, RESTRICTED = "privileged", "baseline", "restricted"
_LATEST = 1_000

_BASELINE_CAPABILITIES = frozenset(
    [
        "AUDIT_WRITE",
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "MKNOD",
        "NET_BIND_SERVICE",
        "SETFCAP",
        "SETGID",
        "SETPCAP",
        "SETUID",
        "SYS_CHROOT",
    ]
)
# Each with the minor version from which it is allowed.
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}


class SecurityLevel(NamedTuple):
    name: str
    minor: int = _LATEST  # of the version whose rules apply

    @classmethod
    def of(cls, namespace_labels: Mapping[str, str]) -> "SecurityLevel":
        minor = namespace_labels.get(f"{ENFORCE}-version", "").removeprefix("v1.")
        return cls(namespace_labels.get(ENFORCE, PRIVILEGED), int(minor) if minor.isdecimal() else _LATEST)


class Violation(NamedTuple):
    """For example, `Violation("privileged: true", {"securityContext": {"privileged": None}}, container="app")`."""

    setting: str
    patch: JsonObject | None  # to the container, or to the pod's spec. None where no patch can be written
    is_lacking: bool = False  # the pod has to add the setting; else, to give it up
    container: str = ""

    @property
    def words(self) -> Fact:
        return Code(self.setting)


def violations(spec: PodSpec, level: SecurityLevel) -> list[Violation]:
    if level.name == PRIVILEGED:
        return []
    found = list(_of_pod(spec, level))
    for container in spec.all_containers:
        found += [each._replace(container=container.name) for each in _of_container(container, spec, level)]
    return found


def _has(setting: str, **patch: object) -> Violation:
    return Violation(setting, {"securityContext": patch})


def _lacks(setting: str, **patch: object) -> Violation:
    return Violation(setting, {"securityContext": patch}, is_lacking=True)


def _of_pod(spec: PodSpec, level: SecurityLevel) -> Iterator[Violation]:
    for field, is_set in (("hostNetwork", spec.host_network), ("hostPID", spec.host_pid), ("hostIPC", spec.host_ipc)):
        if is_set:
            yield Violation(f"{field}: true", {field: None})
    for volume in spec.placing_volumes + spec.other_volumes:  # mounts are not read, so no patch can remove one
        if volume.host_path:
            yield Violation(f"volumes[{volume.name}].hostPath", None)
        elif volume.is_restricted and level.name == RESTRICTED:
            yield Violation(f"volumes[{volume.name}]", None)
    context = spec.security_context
    safe = [sysctl for sysctl in context.sysctls if _SYSCTLS.get(sysctl.name, _LATEST + 1) <= level.minor]
    if unsafe := [sysctl.name for sysctl in context.sysctls if sysctl not in safe]:
        kept = [{"name": sysctl.name, "value": sysctl.value} for sysctl in safe]
        yield _has(f"sysctls: {', '.join(unsafe)}", sysctls=kept or None)
    yield from _of_either(context, spec, level)
    if level.name != RESTRICTED:
        return
    own = [container.security_context for container in spec.all_containers]
    if not context.run_as_non_root and any(each.run_as_non_root is None for each in own) and _minds_root(spec, level):
        yield _lacks("runAsNonRoot: true", runAsNonRoot=True)
    has_profile = context.seccomp_profile and context.seccomp_profile.type != "Unconfined"
    if not has_profile and not all(each.seccomp_profile for each in own) and _is_linux_rule(19, spec, level):
        yield _lacks("seccompProfile.type: RuntimeDefault", seccompProfile={"type": "RuntimeDefault"})


def _of_either(context: SecurityContext, spec: PodSpec, level: SecurityLevel) -> Iterator[Violation]:
    """What neither a pod nor a container may set."""
    if context.windows_options and context.windows_options.host_process:
        yield Violation("windowsOptions.hostProcess: true", None)
    for field, profile in (("seccompProfile", context.seccomp_profile), ("appArmorProfile", context.app_armor_profile)):
        if profile and profile.type == "Unconfined":
            yield _has(f"{field}.type: Unconfined", **{field: {"type": "RuntimeDefault"}})
    selinux = context.se_linux_options
    if selinux and (selinux.user or selinux.role or _SELINUX_TYPES.get(selinux.type, _LATEST + 1) > level.minor):
        yield _has("seLinuxOptions", seLinuxOptions={"type": None, "user": None, "role": None})
    if level.name == RESTRICTED and _minds_root(spec, level):
        if context.run_as_non_root is False:
            yield _has("runAsNonRoot: false", runAsNonRoot=True)
        if context.run_as_user == 0 and level.minor >= 23:
            yield _has("runAsUser: 0", runAsUser=None)


def _of_container(container: Container, spec: PodSpec, level: SecurityLevel) -> Iterator[Violation]:
    context = container.security_context
    if context.privileged:
        yield _has("privileged: true", privileged=None)
    if context.proc_mount not in ("", "Default") and (_minds_root(spec, level) or level.name == RESTRICTED):
        yield _has(f"procMount: {context.proc_mount}", procMount=None)
    for port in container.ports:
        if port.host_port:
            patch = {"ports": [{"containerPort": port.container_port, "hostPort": None}]}
            yield Violation(f"hostPort: {port.host_port}", patch)
    yield from _of_either(context, spec, level)

    is_restricted = level.name == RESTRICTED
    must_drop_all = is_restricted and _is_linux_rule(22, spec, level)
    allowed = {"NET_BIND_SERVICE"} if must_drop_all else _BASELINE_CAPABILITIES
    added, dropped = (context.capabilities.add, context.capabilities.drop) if context.capabilities else ((), ())
    if forbidden := [name for name in added if name not in allowed]:
        kept = [name for name in added if name in allowed]
        yield _has(f"capabilities.add: [{', '.join(forbidden)}]", capabilities={"add": kept or None})
    if is_restricted and context.allow_privilege_escalation is not False and _is_linux_rule(8, spec, level):
        yield _lacks("allowPrivilegeEscalation: false", allowPrivilegeEscalation=False)
    if must_drop_all and "ALL" not in dropped:
        yield _lacks("capabilities.drop: [ALL]", capabilities={"drop": ["ALL"]})


def _is_linux_rule(since: int, spec: PodSpec, level: SecurityLevel) -> bool:
    """Whether a rule of that version applies. A Windows pod cannot set these fields, and is excused from 1.25."""
    is_excused = level.minor >= 25 and spec.os is not None and spec.os.name == "windows"
    return level.minor >= since and not is_excused


def _minds_root(spec: PodSpec, level: SecurityLevel) -> bool:
    """From 1.35, a pod with a user namespace of its own may be root in it."""
    return spec.host_users or level.minor < 35
