"""The parts of a securityContext that Pod Security judges. One struct serves a pod and a container."""

from msgspec import Struct


class _Setting(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Capabilities(_Setting, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class Profile(_Setting, frozen=True):
    type: str = ""
    localhost_profile: str = ""


class SeLinuxOptions(_Setting, frozen=True):
    type: str = ""
    user: str = ""
    role: str = ""


class WindowsOptions(_Setting, frozen=True):
    host_process: bool | None = None


class Sysctl(_Setting, frozen=True):
    name: str = ""
    value: str = ""


class SecurityContext(_Setting, frozen=True):
    privileged: bool | None = None
    allow_privilege_escalation: bool | None = None
    capabilities: Capabilities | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    seccomp_profile: Profile | None = None
    app_armor_profile: Profile | None = None
    se_linux_options: SeLinuxOptions | None = None
    proc_mount: str = ""
    windows_options: WindowsOptions | None = None
    sysctls: tuple[Sysctl, ...] = ()


NO_SECURITY_CONTEXT = SecurityContext()
