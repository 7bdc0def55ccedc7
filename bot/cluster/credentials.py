"""Who a request comes from. Files are read anew for each request, since tokens and certificates are rotated."""

import base64
import re
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import certifi
from kubernetes import client, config
from urllib3 import HTTPHeaderDict

from bot.cluster.kubeconfig import UNAUTHORIZED, Access, AuthProvider, Plugin, User, content_of
from bot.cluster.login_plugin import log_in
from bot.model.errors import ClusterError

# For this long, a failed login is not tried again. Every watch would otherwise run the plugin for itself.
FAILURE_HOLDS_SECONDS = 5
_ONE_LINE_OF_ASCII = re.compile(r"[ -~]*")


@dataclass(frozen=True, repr=False)
class Credential:
    scheme: str = "Bearer"
    secret: str = ""
    certificate_and_key: bytes = b""  # as PEM
    expires: datetime | None = None

    def __post_init__(self) -> None:
        if not _ONE_LINE_OF_ASCII.fullmatch(self.secret):  # Python would refuse the header, and quote it
            raise ClusterError("the token is not one line of plain text; copy it again", UNAUTHORIZED)

    def hidden_in(self, text: str) -> str:
        """A proxy's error page may repeat the request's headers."""
        if not self.secret:
            return text
        return re.sub(rf"(?<![A-Za-z]){re.escape(self.secret)}(?![A-Za-z])", "[hidden]", text)


ANONYMOUS = Credential()


class Credentials:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._issued: Credential | None = None  # by the login plugin
        self._failure: tuple[ClusterError, float] | None = None

    def current(self) -> Credential:
        """As in kubectl, a plugin is run only for a user who has no other way in."""
        user = self._access.user
        with self._lock:
            certificate_and_key = _certificate_and_key(user)
            if user.username:
                secret = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
                return Credential("Basic", secret, certificate_and_key)
            token = self._provided_token() if user.auth_provider else _own_token(user)
            if user.plugin and not token and not certificate_and_key:
                return self._from_plugin(user.plugin)
            return Credential(secret=token, certificate_and_key=certificate_and_key)

    def refused(self, credential: Credential) -> None:
        """The server may refuse a plugin's credential before it expires. The next request then logs in again."""
        with self._lock:
            if self._issued is credential:
                self._issued = None

    def _from_plugin(self, plugin: Plugin) -> Credential:
        if self._issued and (self._issued.expires is None or datetime.now(UTC) < self._issued.expires):
            return self._issued
        if self._failure and time.monotonic() < self._failure[1]:
            raise ClusterError(str(self._failure[0]), self._failure[0].status)
        try:
            issued = log_in(plugin, self._access.cluster)
        except ClusterError as error:
            self._failure = error, time.monotonic() + FAILURE_HOLDS_SECONDS
            raise
        pem = f"{issued.client_certificate_data}\n{issued.client_key_data}".strip().encode()
        self._issued = Credential(
            secret=issued.token.strip(), certificate_and_key=pem, expires=issued.expiration_timestamp
        )
        return self._issued

    def _provided_token(self) -> str:
        """The Kubernetes client speaks to the older auth providers, of which kubectl still has `oidc`."""
        settings = client.Configuration()
        try:
            self._provider_loader.load_and_set(settings)
            return str(settings.api_key["BearerToken"]).removeprefix("Bearer ")
        except Exception:  # its errors are of any type, and may quote a token
            raise ClusterError("the kubeconfig's auth-provider gave no token; log in again", UNAUTHORIZED) from None

    @cached_property
    def _provider_loader(self) -> Any:
        provider = self._access.user.auth_provider or AuthProvider("")
        # Given no authority for the identity provider, the client would not verify it at all.
        settings = {"idp-certificate-authority": certifi.where(), **provider.config}
        only_this_user = {
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {}}],
            "users": [{"name": "only", "user": {"auth-provider": {"name": provider.name, "config": settings}}}],
        }
        return config.kube_config.KubeConfigLoader(only_this_user, "only")


def _own_token(user: User) -> str:
    """The file is the newer of the two, where it can be read."""
    try:
        from_file = content_of("token file", b"", user.token_file).decode("utf-8-sig", errors="replace").strip()
    except ClusterError:
        if not user.token:
            raise
        from_file = ""
    if user.token_file and not from_file and not user.token:
        raise ClusterError(f"the token file {user.token_file} is empty", UNAUTHORIZED)
    return from_file or user.token.strip()


def _certificate_and_key(user: User) -> bytes:
    certificate = content_of("client certificate", user.client_certificate_data, user.client_certificate)
    if not certificate:
        return b""
    return certificate + b"\n" + content_of("client key", user.client_key_data, user.client_key)


def impersonation(user: User) -> HTTPHeaderDict:
    """The headers for `as` and its kin."""
    wanted = [("User", user.as_user), ("Uid", user.as_uid)]
    wanted += [("Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        wanted += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    headers = HTTPHeaderDict()
    for name, value in wanted:
        if not value.isprintable():
            raise ClusterError(f"the kubeconfig's value for Impersonate-{name} is not one line of text", UNAUTHORIZED)
        if value:  # Python writes headers as Latin-1, and Kubernetes reads them as UTF-8
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))
    if headers and not user.as_user:
        raise ClusterError("the kubeconfig impersonates groups but no user; add `as`", UNAUTHORIZED)
    return headers
