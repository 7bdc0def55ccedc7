"""What goes wrong with a launch, whichever autoscaler made it."""

import re
from datetime import datetime
from typing import NamedTuple

from bot.model.findings import PoolReason
from bot.model.redaction import quote
from bot.model.text import Fact, Phrase, say
from bot.pools.pool import Trouble


class _CloudError(NamedTuple):
    pattern: str
    what: str
    advice: str


# The first that matches counts: Karpenter calls a spent quota, and a full subnet, "insufficient capacity" too.
_CLOUD_ERRORS = (
    _CloudError(
        r"quota|VcpuLimitExceeded|MaxSpotInstanceCountExceeded",
        "the cloud's quota has no room for another node of {pool}",
        "raise that quota at the cloud, or allow other machine families in {pool}",
    ),
    _CloudError(
        r"InsufficientFreeAddresses|IP.SPACE.EXHAUSTED|SubnetIsFull",
        "the network has no address left for another node of {pool}",
        "give {pool} another subnet, or a larger range of addresses",
    ),
    _CloudError(
        r"Unauthorized|not authorized|AuthorizationFailed|AccessDenied|PERMISSIONS_ERROR",
        "the cloud does not permit the autoscaler to launch a node for {pool}",
        "grant the autoscaler's role what the cloud's error names",
    ),
    _CloudError(
        r"placeholder-cannot-be-fulfilled",
        "AWS did not deliver another node for {pool}",
        "read the scaling activities of its Auto Scaling group, which tell stock from quota and addresses",
    ),
    _CloudError(
        r"insufficient ?(instance)?capacity|Unfulfillable|RESOURCE_POOL_EXHAUSTED|out of resources|SKUNotAvailable"
        r"|Allocation(Failure|Failed)",
        "the cloud has no stock for {pool}{choice}",
        "allow more zones or machine types for {pool}",
    ),
)
_STOCK_OUT = _CLOUD_ERRORS[-1]
_OTHER_ERROR = _CloudError("", "the cloud refuses to launch a node for {pool}", "mend what the cloud's error names")


def refused(pool: Phrase, code: str, message: str, *, choice: Fact = "", at: datetime | None = None) -> Trouble:
    """`choice` says how little the pool may choose from, as in `, which allows only g5.xlarge`."""
    text = f"{code} {message}"
    error = next((error for error in _CLOUD_ERRORS if re.search(error.pattern, text, re.I)), _OTHER_ERROR)
    return Trouble(
        PoolReason.NO_CAPACITY,
        what=say(error.what, pool=pool, choice=choice),
        advice=say(error.advice, pool=pool),
        evidence=(say("The cloud says: {message}", message=quote(message or code)),),
        is_stock_out=error is _STOCK_OUT,
        at=at,
    )


def never_register(pool: Phrase, *evidence: Phrase, at: datetime | None = None) -> Trouble:
    return Trouble(
        PoolReason.NOT_JOINING,
        what=say("the machines that are launched for {pool} do not join the cluster", pool=pool),
        advice=say(
            "read the boot log of one, and check that the nodes' role, network and user data let it reach the cluster"
        ),
        evidence=evidence,
        at=at,
    )
