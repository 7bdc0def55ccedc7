"""Tells whether an object of a kind that is not read probably makes pods, as an operator's custom resources do."""

from typing import Any, NamedTuple

# Fields that describe pods. An object with one of these anywhere in its spec probably makes some.
_TELLING_FIELDS = frozenset(
    {
        "containers",
        "container",
        "image",
        "imageName",
        "instances",
        "jobTemplate",
        "nodeSets",
        "podSpec",
        "podTemplate",
        "replicaCount",
        "replicas",
        "resources",
        "tolerations",
    }
)
# By API group: the kinds that make pods, though their spec may show none of those fields.
_MAKE_PODS = {
    "acid.zalan.do": ("postgresql",),
    "apm.k8s.elastic.co": ("ApmServer",),
    "argoproj.io": ("Application", "ApplicationSet", "CronWorkflow", "EventBus", "EventSource", "Sensor", "Workflow"),
    "beat.k8s.elastic.co": ("Beat",),
    "datadoghq.com": ("DatadogAgent",),
    "flagger.app": ("Canary",),
    "gateway.networking.k8s.io": ("Gateway",),
    "grafana.integreatly.org": ("Grafana",),
    "helm.cattle.io": ("HelmChart",),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "install.istio.io": ("IstioOperator",),
    "jaegertracing.io": ("Jaeger",),
    "kafka.strimzi.io": ("Kafka", "KafkaConnect", "KafkaNodePool"),
    "kibana.k8s.elastic.co": ("Kibana",),
    "kubevirt.io": ("VirtualMachine", "VirtualMachineInstance"),
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
    "mongodbcommunity.mongodb.com": ("MongoDBCommunity",),
    "monitoring.coreos.com": ("Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"),
    "opentelemetry.io": ("OpenTelemetryCollector",),
    "operator.victoriametrics.com": ("VMAgent", "VMAlert", "VMAlertmanager", "VMCluster", "VMSingle"),
    "operators.coreos.com": ("Subscription",),
    "rabbitmq.com": ("RabbitmqCluster",),
    "serving.kserve.io": ("InferenceService",),
    "tekton.dev": ("PipelineRun", "TaskRun"),
}
# These show such fields, and only describe, check or change the pods of others.
_GROUPS_WITHOUT_PODS = (
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "autoscaling.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "gatekeeper.sh",
    "image.toolkit.fluxcd.io",
    "kyverno.io",
    "networking.istio.io",
    "rbac.authorization.k8s.io",
)
_KINDS_WITHOUT_PODS = ("Instrumentation", "KafkaTopic", "Pipeline", "Task", "VMServiceScrape")
_ENDINGS_WITHOUT_PODS = ("Class", "Config", "Monitor", "Policy", "Rule", "Template")


class NotJudged(NamedTuple):
    """An object of a manifest whose pods were not simulated."""

    api_version: str
    kind: str
    namespace: str  # empty if it names none
    name: str
    reason: str


def probably_makes_pods(kind: str, group: str, spec: Any) -> bool:
    if kind in _MAKE_PODS.get(group, ()) or kind == "DeploymentConfig":
        return True
    if group.endswith(_GROUPS_WITHOUT_PODS) or kind in _KINDS_WITHOUT_PODS or kind.endswith(_ENDINGS_WITHOUT_PODS):
        return False
    return _describes_pods(spec)


def _describes_pods(spec: Any) -> bool:
    to_visit = [spec]
    while to_visit:
        value = to_visit.pop()
        if isinstance(value, list):
            to_visit += value
        elif isinstance(value, dict):
            if any(_is_telling(name, member) for name, member in value.items()):
                return True
            to_visit += value.values()
    return False


def _is_telling(name: str, value: Any) -> bool:
    if name == "resources":  # elsewhere it lists kinds, or sizes a claim
        return isinstance(value, dict) and any(_sizes_a_pod(value.get(side)) for side in ("requests", "limits"))
    return name in _TELLING_FIELDS


def _sizes_a_pod(amounts: Any) -> bool:
    return isinstance(amounts, dict) and bool(amounts.keys() - {"storage"})
