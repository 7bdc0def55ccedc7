"""Sends one query to Prometheus's HTTP API. Whatever goes wrong is a PrometheusError that holds no credential."""

import math
import re
import time
from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

import msgspec
import urllib3
from msgspec import Struct

from bot.config.prometheus import PrometheusSource
from bot.model.errors import ExpectedError

CONNECT_SECONDS, QUERY_SECONDS = 5, 30
MOST_BYTES = 32 * 2**20
AT_ONCE = 4
_LONGEST_GET = 2000  # proxies limit the length of a URL, and some let no POST through
_NOT_PROMETHEUS = "does not answer as its API should; check the address"
_REFUSED_QUERY = (400, 422, 503)


class PrometheusError(ExpectedError):
    """`reason` follows the word Prometheus, and anyone may read it. `detail` is for the logs and for `doctor`."""

    def __init__(self, reason: str, detail: str = "", *, is_of_query: bool = False) -> None:
        super().__init__(f"{reason} ({detail})" if detail else reason)
        self.reason = reason
        self.is_of_query = is_of_query  # another query may well succeed


class Sample(NamedTuple):
    labels: dict[str, str]
    value: float


class _Element(Struct):
    metric: dict[str, str]
    value: tuple[float, str]


class _Vector(Struct):
    result: list[_Element] | None = None


class _QueryReply(Struct):
    status: str
    data: _Vector | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = msgspec.field(default=False, name="isPartial")  # from VictoriaMetrics, which does not warn


class PrometheusClient:
    def __init__(self, source: PrometheusSource) -> None:
        self.source = source
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=QUERY_SECONDS + CONNECT_SECONDS)
        # Without retries it follows no redirect either, so credentials go to this address alone.
        self._pool = urllib3.PoolManager(maxsize=AT_ONCE, timeout=timeout, retries=False)

    def query(self, promql: str) -> list[Sample]:
        """As of now, and without values that are no number."""
        scheme, secret = self._credential()
        headers = {"Accept": "application/json", "User-Agent": "why-pending", "Connection": "close"}
        if secret:
            headers["Authorization"] = f"{scheme} {secret}"
        if self.source.tenant:
            headers["X-Scope-OrgID"] = self.source.tenant
        try:
            status, body = self._send(promql, headers)
        except urllib3.exceptions.ReadTimeoutError:
            raise PrometheusError("did not answer in time") from None
        except urllib3.exceptions.SSLError as error:
            raise PrometheusError("cannot be reached over TLS", _one_line(str(error), secret)) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise PrometheusError("cannot be reached", _one_line(str(error.__cause__ or error), secret)) from None
        _check_status(status, has_credential=bool(secret))
        return _samples(status, body, secret)

    def _credential(self) -> tuple[str, str]:
        """The file is read each time, because its token may be rotated."""
        source = self.source
        if source.token_file:
            return "Bearer", _read_token(source.token_file)
        if source.token:
            return "Bearer", source.token.get_secret_value()
        return "Basic", b64encode(source.url.user_and_password.encode()).decode()

    def _send(self, promql: str, headers: dict[str, str]) -> tuple[int, bytes]:
        url = f"{self.source.url.address}/api/v1/query"
        fields = {"query": promql, "timeout": f"{QUERY_SECONDS}s"}
        give_up_at = time.monotonic() + 2 * QUERY_SECONDS
        if len(promql) <= _LONGEST_GET:
            response = self._pool.request("GET", url, fields=fields, headers=headers, preload_content=False)
        else:
            response = self._pool.request(
                "POST", url, fields=fields, headers=headers, preload_content=False, encode_multipart=False
            )
        body = bytearray()
        with response:
            while piece := response.read1(1 << 16):
                body += piece
                if len(body) > MOST_BYTES:
                    raise PrometheusError(f"answered with more than {MOST_BYTES >> 20} MiB", is_of_query=True)
                if time.monotonic() > give_up_at:
                    raise PrometheusError("did not answer in time")
        return response.status, bytes(body)


def _read_token(path: str) -> str:
    """No error names the path, in case the token itself was put in its place."""
    try:
        token = Path(path).expanduser().read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise PrometheusError("was not asked: its token file cannot be read", error.strerror or "") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise PrometheusError("was not asked: its token file must hold the token and nothing else")
    return token


def _check_status(status: int, *, has_credential: bool) -> None:
    if status in (401, 403) and has_credential:
        raise PrometheusError(f"refuses the credentials ({status})")
    if status in (401, 403):
        raise PrometheusError(f"wants a token or a tenant ({status})")
    if 300 <= status < 400:
        raise PrometheusError(f"redirects elsewhere ({status}); give the address of its API")
    if status == 404:
        raise PrometheusError("has no API at that address (404)")


def _samples(status: int, body: bytes, secret: str) -> list[Sample]:
    try:
        reply = msgspec.json.decode(body, type=_QueryReply)
        elements = reply.data.result if reply.data else None
        samples = [Sample(element.metric, float(element.value[1])) for element in elements or ()]
    except (ValueError, RecursionError):
        raise PrometheusError(_NOT_PROMETHEUS if status == 200 else f"is failing ({status})") from None
    if status != 200:
        detail = _one_line(reply.error, secret)
        raise PrometheusError(f"could not answer a query ({status})", detail, is_of_query=status in _REFUSED_QUERY)
    if reply.status != "success" or reply.data is None:
        raise PrometheusError(_NOT_PROMETHEUS)
    gaps = [warning for warning in reply.warnings or () if not warning.startswith("PromQL ")]
    if gaps or reply.is_partial:  # some store did not answer, and the peak may be in that one
        raise PrometheusError("gave only a partial answer", _one_line("; ".join(gaps), secret), is_of_query=True)
    return [sample for sample in samples if math.isfinite(sample.value) and sample.value >= 0]


def _one_line(text: str, secret: str) -> str:
    if secret:
        text = text.replace(secret, "[hidden]")
    return " ".join(text.split())[:300]
