"""Builders of the objects of dynamic resource allocation."""

from tests.support.objects import pod, rule, thing

DRIVER = "gpu.example.com"
ATTRIBUTES = f"device.attributes['{DRIVER}']"
MEMORY = f"device.capacity['{DRIVER}'].memory"


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name=DRIVER, *expressions, **spec):
    return thing(
        "DeviceClass", name, spec={"selectors": selectors(*expressions or [f"device.driver == '{name}'"]), **spec}
    )


def device(memory="40Gi", more=None, **attributes):
    """An attribute whose name ends in Version is a version."""
    typed = {}
    for name, value in attributes.items():
        kind = "version" if name.endswith("Version") else {str: "string", int: "int", bool: "bool"}[type(value)]
        typed[name] = {kind: value}
    return {"attributes": typed, "capacity": {"memory": {"value": memory}}, **(more or {})}


def resource_slice(on, *devices, driver=DRIVER, pool=None, generation=1, slices=1, first=0, **reach):
    """The devices are named d0, d1 and so on. Without `on`, give the pool's name and its reach."""
    pool = pool or on
    spec = {
        "driver": driver,
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": slices},
        "devices": [{"name": f"d{number}", **each} for number, each in enumerate(devices, first)],
        **(reach or {"nodeName": on}),
    }
    return thing("ResourceSlice", f"{pool}-{driver}-{generation}-{first}", spec=spec)


def wanting(count=1, *expressions, of=DRIVER, **more):
    """`count` may be `All`."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, "selectors": selectors(*expressions), **amount, **more}


def claim_spec(*requests, same=None, among=()):
    """Each request is a `wanting`, or a list of them to try in turn. They are named r0, r1 and so on."""
    named = []
    for number, request in enumerate(requests or [wanting()]):
        if isinstance(request, list):
            subrequests = [{"name": f"s{position}", **each} for position, each in enumerate(request)]
            named.append({"name": f"r{number}", "firstAvailable": subrequests})
        else:
            named.append({"name": f"r{number}", "exactly": request})
    constraints = [{"matchAttribute": f"{DRIVER}/{same}", "requests": list(among)}] if same else []
    return {"devices": {"requests": named, "constraints": constraints}}


def resource_claim(name, *requests, namespace="shop", meta=None, status=None, **constraint):
    return thing("ResourceClaim", name, namespace, meta, spec=claim_spec(*requests, **constraint), status=status or {})


def claim_template(name, *requests, namespace="shop", **constraint):
    return thing("ResourceClaimTemplate", name, namespace, spec={"spec": claim_spec(*requests, **constraint)})


def from_template(name="gpu"):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def sharing(name):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}


def allocated(on, *devices, users=(), **result):
    """A claim's status."""
    results = [{"request": "r0", "driver": DRIVER, "pool": on, "device": name, **result} for name in devices]
    selector = {"nodeSelectorTerms": [{"matchFields": [rule("metadata.name", "In", on)]}]}
    return {
        "allocation": {"devices": {"results": results}, "nodeSelector": selector},
        "reservedFor": [{"resource": "pods", "name": name, "uid": f"Pod-{name}"} for name in users],
    }


def holder(name, on, *devices, namespace="shop", **options):
    """A running pod, and the claim of the same name by which it holds these devices."""
    claim = resource_claim(
        name, wanting(len(devices)), namespace=namespace, status=allocated(on, *devices, users=[name])
    )
    return [pod(name, on=on, namespace=namespace, **sharing(name), **options), claim]
