"""Every setting, with its default. `python -m tools.doc_tables` writes docs/settings.md from their docstrings."""

from datetime import time, timedelta
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from bot.config.values import (
    Address,
    Channel,
    ClusterName,
    Duration,
    Globs,
    Interval,
    MentionId,
    Namespaces,
    PrometheusUrlOrOff,
    SeriesLabels,
    Tenant,
    Words,
    as_address,
    as_impact,
    as_interval_or_off,
    as_runbooks,
    as_selector,
    as_selectors,
    as_switch,
    as_time_of_day,
    as_zone,
    matching,
)
from bot.model.causes import Cause
from bot.model.errors import SettingError
from bot.model.impact import WAITING_AFTER, Impact
from bot.model.selectors import Selector

PREFIX = "WHY_PENDING_"
WILL_EXPIRE = (
    "will expire: it comes from token rotation, which ends a token after 12 hours, and the bot does not renew it. "
    "Rotation cannot be turned off, so create a new app from the manifest, and use its tokens"
)


class Route(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    channel: Channel
    clusters: Words = ()  # globs
    namespaces: Globs = ()
    labels: Annotated[Selector, PlainValidator(as_selector)] = ()
    mention: MentionId = ""
    mention_when: Annotated[Impact | None, PlainValidator(as_impact)] = None
    mention_in_outages: Annotated[bool, PlainValidator(as_switch)] = False  # when a root cause has a workload down
    stuck_after: Duration | None = None

    @model_validator(mode="after")
    def _selects_something(self) -> "Route":
        if not self.namespaces and not self.labels and not self.clusters:
            raise ValueError("a route needs namespaces, labels or clusters")
        return self

    def applies_in(self, cluster: str) -> bool:
        return any(fnmatchcase(cluster.lower(), pattern.lower()) for pattern in self.clusters or ["*"])


class ClusterEntry(BaseModel):
    """With neither a kubeconfig nor a context, it is the cluster that the bot runs in."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClusterName
    kubeconfig: str = ""
    context: str = ""
    kubectl_context: Annotated[str, matching(r"[^\s`-][^\n`]{0,252}", "prod-us")] = ""  # for commands to paste
    namespaces: Namespaces | None = None  # over the setting of that name
    prometheus_url: PrometheusUrlOrOff = None  # `config/prometheus.py` combines these with the settings of their names
    prometheus_token_file: str = ""
    prometheus_tenant: Tenant = ""
    prometheus_labels: SeriesLabels = {}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, extra="forbid", frozen=True, validate_default=False
    )

    slack_bot_token: Annotated[SecretStr, matching(r"xox[be]\S+", "xoxb-…, the Bot User OAuth Token")] | None = Field(
        None, validation_alias="slack_bot_token"
    )
    """Required. The app's Bot User OAuth Token."""
    slack_app_token: Annotated[SecretStr, matching(r"(?:xapp-|xoxe)\S+", "xapp-…, an app-level token")] | None = Field(
        None, validation_alias="slack_app_token"
    )
    """The app-level token, for Socket Mode."""
    slack_signing_secret: Annotated[SecretStr, matching(r"\S+", "the app's Signing Secret")] | None = Field(
        None, validation_alias="slack_signing_secret"
    )
    """For [HTTP mode](slack.md#http-mode), in place of the app token."""
    slack_api_url: Annotated[str, matching(r"https?://\S+", "https://slack-gov.com/api/")] = Field(
        "https://slack.com/api/", validation_alias="slack_api_url"
    )
    """Another address, as for GovSlack."""
    channel: Channel = ""
    """Required. The default channel, by ID or as `#name`."""
    mention: MentionId = ""
    """Whom to ping there: the ID of a user group or a user, or `here` or `channel`."""
    mention_when: Annotated[Impact, PlainValidator(as_impact)] = Impact.DEGRADED
    """The least [impact](alerts.md#who-is-pinged) that pings: `down`, `degraded` or `always`."""
    routes: tuple[Route, ...] = ()
    """[Teams' own channels](#routes)."""
    command: Annotated[str, matching(r"/?[a-z0-9_-]{1,31}", "/why-pending")] = "/why-pending"
    """The slash command's name."""
    answer_anywhere: bool = False
    """Show your organisation everything outside routed channels, and not only [each person's view](asking.md)."""
    runbooks: Annotated[dict[Cause, str], NoDecode, PlainValidator(as_runbooks)] = {}
    """A link for alerts, with `{cause}`, `{namespace}`, `{workload}` and `{cluster}`. The file takes one per cause."""

    scan_interval: Interval = timedelta(seconds=30)
    """How often the bot looks for stuck workloads."""
    stuck_after: Duration = timedelta(minutes=5)
    """How long a workload is stuck before its alert."""
    scale_up_after: Duration = timedelta(minutes=15)
    """How long before an alert, while an autoscaler is adding a node."""
    waiting_after: Duration = WAITING_AFTER
    """How long before an alert for `queued`, `gated`, `gang` or `starting`, or a ping for a Job behind other Jobs."""
    resolve_after: Duration = timedelta(minutes=2)
    """How long nothing is stuck before the alert resolves."""
    reopen_within: Duration = timedelta(hours=1)
    """A workload that sticks again this soon reopens its thread."""
    remind_every: Annotated[timedelta | None, PlainValidator(as_interval_or_off)] = timedelta(days=1)
    """For an alert that nobody has acknowledged, or `off`."""
    digest_at: Annotated[time | None, PlainValidator(as_time_of_day)] = time(9)
    """When to post the digest, or `off`."""
    timezone: Annotated[ZoneInfo, PlainValidator(as_zone)] = ZoneInfo("UTC")
    """The digest's time zone, such as `Europe/Berlin`."""
    group_labels: Words = ()
    """More label keys that group one-off pods into a workload."""
    ignore_namespaces: Globs = ()
    """These get no alerts. Globs such as `ci-*` work."""
    ignore_selectors: Annotated[tuple[Selector, ...], NoDecode, PlainValidator(as_selectors)] = ()
    """Pods with these labels get no alerts. In the environment, separate selectors by semicolons."""
    never_tolerate: Words = ()
    """The keys of taints that no fix may tolerate."""

    prometheus_url: PrometheusUrlOrOff = None
    """The address of [Prometheus](prometheus.md), or `off`. `--prometheus-url` wins over it."""
    prometheus_token_file: str = ""
    """A file with a bearer token, which is read for each query."""
    prometheus_token: Annotated[SecretStr, matching(r"[!-~]+", "a bearer token, without the word Bearer")] | None = None
    """The token itself, if no file is named."""
    prometheus_tenant: Tenant = ""
    """Sent as `X-Scope-OrgID`, for Mimir or Cortex."""
    prometheus_labels: SeriesLabels = {}
    """Those of this cluster's series, such as `cluster=prod-eu`."""
    # Only hardware. Pods' interfaces, bonds, VLANs, partitions and RAID would count the same bytes again.
    prometheus_network_devices: str = "(eth|em|en[dospxX]|ib|wl)[^.]*"
    """The interfaces that count towards a node's load."""
    prometheus_disk_devices: str = "(sd|vd|xvd)[a-z]+|nvme[0-9]+n[0-9]+|mmcblk[0-9]+"
    """The same for disks."""

    cluster_name: ClusterName = "default"
    """Shown in messages when it is set. Records are kept under it, so a new name starts with no history."""
    clusters: tuple[ClusterEntry, ...] = ()
    """The clusters to watch, if there are [several](clusters.md)."""
    namespaces: Namespaces = ()
    """Read only these, which needs no cluster-wide rights."""
    database_url: Annotated[
        SecretStr,
        matching(
            r"(?:sqlite|postgres(?:ql)?)(?:\+\w+)?://.*",
            "sqlite:///why-pending.db or postgresql://user:password@host/name",
        ),
    ] = SecretStr("sqlite:///why-pending.db")
    """Or `postgresql://user:password@host/name`."""
    retention: Interval = timedelta(days=90)
    """How long closed records are kept."""
    listen: Annotated[Address, NoDecode, PlainValidator(as_address)] = Address("127.0.0.1", 8080)
    """For probes, metrics and HTTP mode. `0.0.0.0:8080` is all of IPv4, `[::]:8080` of IPv6, and `*:8080` of both.
    Quote the last two in the file."""
    log_level: Annotated[str, matching(r"(?i)debug|info|warning|error", "debug, info, warning or error")] = "info"
    """`debug`, `info`, `warning` or `error`."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the file's values are passed as arguments

    @field_validator("clusters")
    @classmethod
    def _each_is_listed_once(cls, entries: tuple[ClusterEntry, ...]) -> tuple[ClusterEntry, ...]:
        for one, other in combinations(entries, 2):
            if one.name.lower() == other.name.lower():
                raise ValueError(f"two are named {one.name}")
            if (one.kubeconfig, one.context, one.namespaces) == (other.kubeconfig, other.context, other.namespaces):
                raise ValueError(f"{one.name} and {other.name} are the same; give each its own kubeconfig or context")
        return entries

    @property
    def cluster_entries(self) -> tuple[ClusterEntry, ...]:
        return self.clusters or (ClusterEntry(name=self.cluster_name),)

    @property
    def team_requirements(self) -> Selector:
        """All that routes and ignore selectors ask of labels."""
        selectors = [*(route.labels for route in self.routes), *self.ignore_selectors]
        return tuple(requirement for selector in selectors for requirement in selector)

    def for_cluster(self, entry: ClusterEntry) -> "Settings":
        """The settings as one cluster's services read them."""
        own = {
            "cluster_name": entry.name,
            "namespaces": self.namespaces if entry.namespaces is None else entry.namespaces,
            "routes": tuple(route for route in self.routes if route.applies_in(entry.name)),
        }
        return self.model_copy(update=own)

    @property
    def slash_command(self) -> str:
        return "/" + self.command.removeprefix("/")

    def require_slack(self) -> None:
        if not self.slack_bot_token:
            raise SettingError(
                "SLACK_BOT_TOKEN is not set; copy it from your Slack app's OAuth page, or try serve --dry-run, "
                "which needs no Slack"
            )
        if not self.slack_app_token and not self.slack_signing_secret:
            raise SettingError(
                "SLACK_APP_TOKEN is not set; make an app-level token with connections:write, "
                "or set SLACK_SIGNING_SECRET for HTTP mode"
            )
        for name, token in (("SLACK_BOT_TOKEN", self.slack_bot_token), ("SLACK_APP_TOKEN", self.slack_app_token)):
            if token and token.get_secret_value().startswith("xoxe"):
                raise SettingError(f"{name} {WILL_EXPIRE}")
        if not self.channel:
            raise SettingError(f"{PREFIX}CHANNEL is not set; give the channel for alerts, by ID (C0123ABCD) or #name")
