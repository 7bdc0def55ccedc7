"""Sends requests to the API server, through the official client, always with a timeout.

It sends GET, and one POST: a dry run, which stores nothing.
"""

import ipaddress
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode

import msgspec
import urllib3
from kubernetes import client
from kubernetes.client.rest import RESTClientObject
from msgspec import Struct
from urllib3 import HTTPResponse
from urllib3.util import Url, parse_url

from bot.cluster.credentials import ANONYMOUS, Credential, Credentials, impersonation
from bot.cluster.kubeconfig import UNAUTHORIZED, Access, Cluster, content_of
from bot.model.errors import ClusterError

JSON = "application/json"
CONNECT_SECONDS = 5
MOST_RETRIES, MOST_WAIT_SECONDS = 10, 120  # for one request that the server asks to send later
_TOO_MANY_REQUESTS = 429
_BUSY = (_TOO_MANY_REQUESTS, 500, 503)
# kubectl lets a SOCKS proxy look up the name, which for a private cluster is often the only one who can.
_PROXY_SCHEMES = {"http": "http", "https": "https", "socks5": "socks5h", "socks5h": "socks5h"}

_Body = Mapping[str, Any] | None


class ApiStatus(Struct):
    code: int = 0
    message: str = ""


class DryRunReply(NamedTuple):
    status: int
    body: bytes
    warnings: str  # the Warning headers


class Busy(ClusterError):
    """The server asks for the request to be sent again later."""

    def __init__(self, message: str, status: int, retry_after: int) -> None:
        super().__init__(f"{message}; try again in {retry_after} s", status)
        self.retry_after = retry_after


class ApiConnection:
    def __init__(self, access: Access) -> None:
        self._cluster = access.cluster
        self._url = _parsed("kubeconfig's server", access.cluster.server)._replace(auth=None)
        self.host = self._url.url.rstrip("/")
        self._credentials = Credentials(access)
        self._headers = impersonation(access.user)
        self._headers.update({"User-Agent": "why-pending"})
        self._lock = threading.Lock()
        self._transport: tuple[bytes, Any] | None = None  # with the client certificate that it presents

    def get(
        self, path: str, query: Mapping[str, Any], seconds: float, *, accept: str = JSON
    ) -> AbstractContextManager[HTTPResponse]:
        """`seconds` is the longest silence. Whatever goes wrong, also while the body is read, is a ClusterError."""
        return self._request(path, query, seconds, accept=accept)

    def post_dry_run(self, path: str, body: Mapping[str, Any], seconds: float) -> DryRunReply:
        """A refusal is an answer here, and no error."""
        with self._request(path, {}, seconds, accept=JSON, dry_run_of=body) as response:
            return DryRunReply(response.status, response.data, response.headers.get("Warning", ""))

    @contextmanager
    def _request(
        self, path: str, query: Mapping[str, Any], seconds: float, *, accept: str, dry_run_of: _Body = None
    ) -> Iterator[HTTPResponse]:
        # Like kubectl, it sends no credentials where anyone on the way could read them.
        credential = self._credentials.current() if self._url.scheme == "https" else ANONYMOUS
        try:
            send = partial(self._send, path, query, seconds, credential, accept=accept, dry_run_of=dry_run_of)
            response = self._send_patiently(send, is_watch="watch" in query)
            try:
                yield response
            finally:
                _release(response)
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError) as error:
            cause = _one_line(str(error.__context__ if isinstance(error, client.ApiException) else error), credential)
            raise ClusterError(f"cannot reach the API server at {self.host}: {cause}") from None
        except msgspec.DecodeError as error:
            raise ClusterError(f"{self.host}{path} did not answer as Kubernetes does: {error}") from None

    def _send_patiently(self, send: Callable[[], HTTPResponse], *, is_watch: bool) -> HTTPResponse:
        """A watch does not wait here: its kind would look current meanwhile."""
        give_up_at = monotonic() + MOST_WAIT_SECONDS
        for _ in range(0 if is_watch else MOST_RETRIES):
            try:
                return send()
            except Busy as busy:
                if monotonic() + busy.retry_after > give_up_at:
                    raise
                sleep(busy.retry_after)
        return send()

    def _send(
        self,
        path: str,
        query: Mapping[str, Any],
        seconds: float,
        credential: Credential,
        *,
        accept: str,
        dry_run_of: _Body,
    ) -> HTTPResponse:
        headers = self._headers.copy()
        headers["Accept"] = accept
        if credential.secret:
            headers["Authorization"] = f"{credential.scheme} {credential.secret}"
        if self._wants_gzip and "watch" not in query:
            headers["Accept-Encoding"] = "gzip"
        method, url = "GET", f"{self.host}{path}?{urlencode(query)}".removesuffix("?")
        if dry_run_of is not None:  # the query is set whole, so that nothing in an address can push it aside
            method, url = "POST", parse_url(url)._replace(query="dryRun=All", fragment=None).url
            headers["Content-Type"] = JSON
        transport = self._transport_for(credential.certificate_and_key)
        sent = transport.request(method, url, headers, dry_run_of, _request_timeout=(CONNECT_SECONDS, seconds))
        response: HTTPResponse = sent.response
        is_verdict = dry_run_of is not None and response.status not in (UNAUTHORIZED, _TOO_MANY_REQUESTS)
        if response.status == 200 or is_verdict:
            return response
        if response.status == UNAUTHORIZED:
            self._credentials.refused(credential)
        try:
            raise _refusal(path, response, credential)
        finally:
            _release(response)

    @property
    def _wants_gzip(self) -> bool:
        """On loopback, packing costs more time than it saves."""
        return not self._cluster.disable_compression and (bool(self._cluster.proxy_url) or not _is_loopback(self._url))

    def _transport_for(self, certificate_and_key: bytes) -> Any:
        with self._lock:
            if self._transport is None or self._transport[0] != certificate_and_key:
                transport = RESTClientObject(_client_settings(self._cluster, self._url))
                if self._url.scheme == "https":  # the client has no setting for this
                    context = _tls_context(self._cluster, certificate_and_key)
                    transport.pool_manager.connection_pool_kw["ssl_context"] = context
                self._transport = certificate_and_key, transport
            return self._transport[1]


def _parsed(what: str, address: str) -> Url:
    """No error quotes the address, since it may hold a password."""
    if "://" not in address:
        address = f"http://{address}"
    try:
        url = parse_url(address)
    except ValueError:
        url = Url()
    if not url.host:
        raise ClusterError(f"the address of the {what} is not a URL", UNAUTHORIZED)
    return url


def _is_loopback(url: Url) -> bool:
    try:
        return ipaddress.ip_address((url.host or "").strip("[]")).is_loopback
    except ValueError:
        return url.host == "localhost"


def _client_settings(cluster: Cluster, url: Url) -> Any:
    settings = client.Configuration(host=url.url)  # which takes the proxy from HTTPS_PROXY and NO_PROXY
    settings.retries = False
    settings.connection_pool_maxsize = 256  # one for each watch
    settings.verify_ssl = not cluster.insecure_skip_tls_verify
    settings.tls_server_name = cluster.tls_server_name or None
    if cluster.proxy_url:
        settings.proxy, settings.no_proxy = cluster.proxy_url, ""
    elif _is_loopback(url):
        settings.proxy = None
    if settings.proxy:
        proxy = _parsed("proxy", settings.proxy)
        if proxy.scheme not in _PROXY_SCHEMES:
            raise ClusterError(f"a proxy must speak http, https or socks5, not {proxy.scheme}", UNAUTHORIZED)
        proxy = proxy._replace(scheme=_PROXY_SCHEMES[proxy.scheme])
        if proxy.auth and proxy.scheme != "socks5h":
            settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
            proxy = proxy._replace(auth=None)
        settings.proxy = proxy.url
    return settings


def _tls_context(cluster: Cluster, certificate_and_key: bytes) -> ssl.SSLContext:
    """The chain and the host are verified, as kubectl verifies them.

    Python's default context, from 3.13, also demands key identifiers, which the CAs of older EKS and GKE clusters lack.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority need not be a root
    context.hostname_checks_common_name = False
    authority = content_of("certificate authority", cluster.certificate_authority_data, cluster.certificate_authority)
    if cluster.insecure_skip_tls_verify:
        if authority:
            raise ClusterError("the kubeconfig has both insecure-skip-tls-verify and an authority", UNAUTHORIZED)
        context.check_hostname = False
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the kubeconfig asks for it
    elif not authority:
        context.load_default_certs()
    try:
        if authority:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        if certificate_and_key:
            with tempfile.TemporaryDirectory() as folder:  # Python loads a key only from a file
                path = Path(folder, "client.pem")
                path.write_bytes(certificate_and_key)
                context.load_cert_chain(path, password="")
    except ssl.SSLError as error:
        raise ClusterError(f"cannot use the kubeconfig's certificates or key: {error}", UNAUTHORIZED) from None
    return context


def _refusal(path: str, response: HTTPResponse, credential: Credential) -> ClusterError:
    status = response.status
    if status == UNAUTHORIZED:
        message = "the API server does not accept these credentials (401); log in again, or check the kubeconfig"
        return ClusterError(message, status)
    body = response.read(1 << 16)
    try:
        said = msgspec.json.decode(body, type=ApiStatus).message
    except msgspec.DecodeError:
        said = body.decode(errors="replace")
    message = f"the API server answered {status} for {path}: {_one_line(said, credential)}"
    retry_after = response.headers.get("Retry-After", "")
    if status in _BUSY and retry_after.isdecimal():
        return Busy(message, status, int(retry_after))
    if status == _TOO_MANY_REQUESTS:
        return Busy(message, status, 1)
    return ClusterError(message, status)


def _one_line(text: str, credential: Credential) -> str:
    return " ".join(credential.hidden_in(text).split())[:300]


def _release(response: HTTPResponse) -> None:
    if not response.isclosed():
        response.close()
    response.release_conn()
