"""Each refusal ends in a command that has been tried."""

import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    claim,
    commands_of,
    container,
    controller,
    costs_of,
    deployment,
    event,
    first_finding,
    node,
    owned_by,
    pod,
    storage_class,
    stuck_workloads_of,
    thing,
    usage,
    words,
)

NODES = [node(name, labels={"pool": "general"}) for name in ("w1", "w2")]
ENFORCE = "pod-security.kubernetes.io/enforce"
CAREFUL = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
CAREFUL_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
ABOVE_LIMIT = (
    'Pod "web" is invalid: resources.requests: Invalid value: "2Gi": must be less than or equal to memory limit'
)
OUTSIDE = 'pods "web" is forbidden: maximum memory usage per Container is 4Gi, but limit is 6Gi'
INSECURE = 'pods "web" is forbidden: violates PodSecurity "restricted:latest": seccompProfile'
NO_ACCOUNT = 'error looking up service account shop/{0}: serviceaccount "{0}" not found'
NO_PRIORITY = 'pods "web" is forbidden: no PriorityClass with name {0} was found'
NEEDS_LIMIT = 'pods "web" is forbidden: failed quota: team: must specify limits.memory for: app'


def refused(message, *templates, on=(), replicas=2):
    """A Deployment whose newest ReplicaSet has no pods."""
    items = deployment(*templates, replicas=replicas, on=on, pending=0)
    newest = [item for item in items if item["kind"] == "ReplicaSet"][-1]
    newest["spec"]["replicas"] = replicas
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    newest["status"]["conditions"] = [failure]
    return items


def limit_range(rule_type="Container", **rule):
    return thing("LimitRange", "house-rules", spec={"limits": [{"type": rule_type, **rule}]})


def quota(hard, used=None):
    return thing("ResourceQuota", "team", spec={"hard": hard}, status={"used": used or {}})


def level(name):
    return thing("Namespace", "shop", meta={"labels": {ENFORCE: name}})


def accounts(*names):
    return [thing("ServiceAccount", name) for name in ("default", *names)]


def sized(request, limit=None, **spec):
    return pod("web", containers=[container(memory=request, limits={"memory": limit} if limit else None)], **spec)


def first_fix(*items):
    return first_finding([*NODES, *items]).fixes[0]


def own_commands(fix):
    """Without the namespace, and without those that wake the controller."""
    return [text.removeprefix("kubectl ").removeprefix("-n shop ") for text in commands_of(fix) if "/retry" not in text]


SET = "set resources deployment/web -c app "
RESIZED = {
    "a default limit below the request": (
        ABOVE_LIMIT,
        limit_range(default={"memory": "512Mi"}),
        sized("2Gi"),
        "--limits=memory=2Gi",
    ),
    "below the minimum": (OUTSIDE, limit_range(min={"memory": "256Mi"}), sized("64Mi"), "--requests=memory=256Mi"),
    "above the maximum": (OUTSIDE, limit_range(max={"memory": "4Gi"}), sized("1Gi", "6Gi"), "--limits=memory=4Gi"),
    "above the pod's maximum": (
        OUTSIDE,
        limit_range("Pod", max={"memory": "4Gi"}),
        sized("1Gi", "6Gi"),
        "--limits=memory=4Gi",
    ),
    "a ratio, with a limit that was chosen": (
        OUTSIDE,
        limit_range(maxLimitRequestRatio={"memory": "2"}),
        sized("1Gi", "4Gi"),
        "--requests=memory=2Gi",
    ),
    "a ratio, with a default limit": (
        OUTSIDE,
        limit_range(maxLimitRequestRatio={"memory": "2"}, default={"memory": "4Gi"}, defaultRequest={"memory": "2Gi"}),
        sized("1Gi"),
        "--limits=memory=2Gi",
    ),
    "a limit that a quota demands": (NEEDS_LIMIT, quota({"limits.memory": "8Gi"}), sized("1Gi"), "--limits=memory=1Gi"),
}


@pytest.mark.parametrize(("message", "rule", "template", "flags"), RESIZED.values(), ids=RESIZED)
def test_figures_come_from_the_objects(message, rule, template, flags):
    fix = first_fix(rule, *refused(message, template))
    assert own_commands(fix) == [SET + flags]
    assert fix.advice.complete


def test_a_default_is_called_the_limit_range_s():
    finding = first_finding([*NODES, limit_range(default={"memory": "512Mi"}), *refused(ABOVE_LIMIT, sized("2Gi"))])
    assert "memory limit of 512Mi (a default from the LimitRange `house-rules`)" in words(finding.summary)


def test_a_demanded_limit_stands_above_what_is_used():
    items = [quota({"limits.memory": "80Gi"}), usage("web-v1-0", "10m", "2Gi")]
    fix = first_fix(*items, *refused(NEEDS_LIMIT, sized("1Gi"), on=["w1"]))
    assert own_commands(fix) == [SET + "--limits=memory=2560Mi"]


def test_a_guessed_limit_for_the_application_is_called_a_guess_and_is_not_proof():
    fix = first_fix(quota({"limits.memory": "8Gi"}), *refused(NEEDS_LIMIT, pod("web", containers=[container()])))
    assert "guess" in costs_of(fix)
    assert not fix.advice.complete


def test_the_quota_is_raised_for_the_limits_that_it_demands():
    fix = first_fix(quota({"limits.memory": "1Gi"}), *refused(NEEDS_LIMIT, sized("1Gi")))
    assert own_commands(fix) == [
        'patch resourcequota/team -p {"spec":{"hard":{"limits.memory":"2Gi"}}}',
        SET + "--limits=memory=1Gi",
    ]


def test_a_release_keeps_its_image_when_its_size_is_put_back():
    release = pod("web", containers=[container(memory="12Gi", image="registry.example/app:2")])
    fix = first_fix(limit_range(max={"memory": "4Gi"}), *refused(OUTSIDE, sized("2Gi"), release, on=["w1", "w2"]))
    assert own_commands(fix) == [SET + "--requests=memory=2Gi"]


def test_a_rollback_is_not_offered_to_a_revision_that_is_refused_too():
    release = pod("web", containers=[container(memory="2Gi", image="registry.example/app:2")])
    items = [limit_range(default={"memory": "1Gi"}), *refused(ABOVE_LIMIT, sized("2Gi"), release, on=["w1", "w2"])]
    assert [own_commands(fix) for fix in first_finding([*NODES, *items]).fixes] == [[SET + "--limits=memory=2Gi"]]


def test_only_the_container_that_lacks_a_security_context_gets_one():
    containers = [container(securityContext=CAREFUL), container("logs")]
    fix = first_fix(
        level("restricted"), *refused(INSECURE, pod("web", containers=containers, securityContext=CAREFUL_POD))
    )
    patch = '{"name":"logs","securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}}'
    assert own_commands(fix) == [
        f'patch deployment/web -p {{"spec":{{"template":{{"spec":{{"containers":[{patch}]}}}}}}}}'
    ]
    assert fix.advice.complete


@pytest.mark.parametrize(("context", "is_complete"), [({}, False), ({"runAsUser": 1000}, True)])
def test_an_image_may_run_as_root(context, is_complete):
    fix = first_fix(level("restricted"), *refused(INSECURE, pod("web", securityContext=context)))
    assert '"runAsNonRoot":true' in own_commands(fix)[0]
    assert fix.advice.complete is is_complete


def test_the_cluster_s_default_level_is_known_from_the_refusal():
    fix = first_fix(thing("Namespace", "shop"), *refused(INSECURE, pod("web", securityContext={"runAsUser": 1000})))
    assert fix.advice.complete


def test_the_level_is_lowered_only_as_a_last_resort():
    template = pod("web", volumes=[{"name": "logs", "hostPath": {"path": "/var/log"}}])
    first, second = first_finding([*NODES, level("baseline"), *refused(INSECURE, template)]).fixes
    assert "do without `volumes[logs].hostPath`" in words(first.advice.text)
    assert own_commands(second) == [f"label namespace shop {ENFORCE}=privileged --overwrite"]


@pytest.mark.parametrize("in_view", [accounts(), []], ids=["accounts in view", "not in view"])
def test_a_missing_account_is_created_and_the_controller_woken(in_view):
    fix = first_fix(*in_view, *refused(NO_ACCOUNT.format("checkout"), pod("web", serviceAccountName="checkout")))
    assert commands_of(fix) == [
        "kubectl -n shop create serviceaccount checkout",
        "kubectl -n shop annotate replicaset/web-v1 why-pending/retry=now --overwrite",
        "kubectl -n shop annotate replicaset/web-v1 why-pending/retry-",
    ]
    assert fix.advice.complete


def test_a_slip_in_an_account_is_corrected():
    fix = first_fix(
        *accounts("checkout"), *refused(NO_ACCOUNT.format("chekout"), pod("web", serviceAccountName="chekout"))
    )
    assert own_commands(fix) == [
        'patch deployment/web -p {"spec":{"template":{"spec":{"serviceAccountName":"checkout"}}}}'
    ]


def test_an_account_that_live_pods_have_is_no_slip():
    items = refused(NO_ACCOUNT.format("orders"), pod("web", serviceAccountName="orders"), on=["w1"])
    assert own_commands(first_fix(*accounts("odrers"), *items)) == ["create serviceaccount orders"]


def test_the_account_that_serves_comes_before_a_new_one_without_rights():
    templates = (pod("web", serviceAccountName=name) for name in ("payments", "ledger"))
    fix = first_fix(*accounts("payments"), *refused(NO_ACCOUNT.format("ledger"), *templates, on=["w1", "w2"]))
    assert own_commands(fix) == ["rollout undo deployment/web --to-revision=1"]


@pytest.mark.parametrize(("replicas", "first"), [(2, "have its controller try again"), (9, "raise")])
def test_a_quota_that_has_room_again_is_not_called_full(replicas, first):
    message = "exceeded quota: team, requested: requests.cpu=1, used: requests.cpu=6, limited: requests.cpu=6"
    house = quota({"requests.cpu": "6"}, {"requests.cpu": "3"})
    finding = first_finding([*NODES, house, *refused(message, pod("web", "1"), replicas=replicas)])
    assert "has room for it now" in words(finding.summary)
    assert words(finding.fixes[0].advice.text).startswith(first)
    assert "why-pending/retry" in commands_of(finding.fixes[0])[-1]


def test_an_account_that_has_been_made_since_only_needs_another_try():
    items = refused(NO_ACCOUNT.format("checkout"), pod("web", serviceAccountName="checkout"))
    finding = first_finding([*NODES, *accounts("checkout"), *items])
    assert "exists now" in words(finding.summary)
    assert all("why-pending/retry" in command for command in commands_of(finding.fixes[0]))


def test_a_deleted_priority_class_is_made_again_from_its_pods():
    items = refused(NO_PRIORITY.format("urgent"), pod("web", priorityClassName="urgent", priority=1000), on=["w1"])
    fix = first_fix(thing("PriorityClass", "urgnet", value=5), *items)
    assert own_commands(fix) == ["create priorityclass urgent --value=1000"]


def test_all_refusals_are_named_and_mended_at_once():
    items = refused(NO_ACCOUNT.format("checkout"), sized("2Gi", serviceAccountName="checkout"))
    finding = first_finding([*NODES, *accounts(), limit_range(default={"memory": "1Gi"}), *items])
    assert "Also, `app` has a memory request of 2Gi" in words(finding.summary)
    assert own_commands(finding.fixes[0]) == ["create serviceaccount checkout", SET + "--limits=memory=2Gi"]


def test_a_slip_that_the_refusal_hides_is_mended_with_it():
    items = refused(ABOVE_LIMIT, sized("2Gi", nodeSelector={"pool": "genral"}))
    fix = first_fix(limit_range(default={"memory": "1Gi"}), *items)
    [command] = own_commands(fix)
    assert '"nodeSelector":{"pool":"general"}' in command
    assert '"limits":{"memory":"2Gi"}' in command
    assert fix.advice.complete


def test_a_refusal_is_mended_even_if_no_node_would_then_take_the_pod():
    items = refused(
        NO_ACCOUNT.format("checkout"), pod("web", serviceAccountName="checkout", schedulingGates=[{"name": "a"}])
    )
    fix = first_fix(*accounts(), *items)
    assert own_commands(fix) == ["create serviceaccount checkout"]
    assert not fix.advice.complete


def test_a_policy_s_refusal_of_a_release_ends_in_a_rollback_that_is_not_proof():
    message = "pods is forbidden: ValidatingAdmissionPolicy 'registries' denied request: not from our registry"
    release = pod("web", containers=[container(cpu="100m", memory="128Mi", image="elsewhere.example/app:2")])
    fix = first_fix(*refused(message, pod("web"), release, on=["w1", "w2"]))
    assert own_commands(fix) == ["rollout undo deployment/web --to-revision=1"]
    assert not fix.advice.complete


def test_a_quota_on_replica_sets_is_raised_to_what_the_history_needs():
    line = "count/replicasets.apps"
    message = f"exceeded quota: team, requested: {line}=1, used: {line}=1, limited: {line}=1"
    *earlier, present = deployment(pod("web"), replicas=2, on=["w1", "w2"], pending=0, revisionHistoryLimit=3)
    present["spec"]["template"] = controller("Deployment", sized("1Gi"))["spec"]["template"]
    present["status"]["conditions"] = [
        {"type": "Progressing", "status": "False", "reason": "ReplicaSetCreateError", "message": message}
    ]
    finding = first_finding([*NODES, quota({line: "1"}, {line: "1"}), *earlier, present])
    assert "no room for its new ReplicaSet" in words(finding.summary)
    assert own_commands(finding.fixes[0]) == [f'patch resourcequota/team -p {{"spec":{{"hard":{{"{line}":"5"}}}}}}']
    assert finding.fixes[0].advice.complete


def cron_job(template, of_run):
    run = controller("Job", of_run, meta={"name": "web-29970000", **owned_by("CronJob/web")})
    schedule = thing("CronJob", "web", spec={"jobTemplate": {"spec": controller("Job", template)["spec"]}})
    return [limit_range(default={"memory": "1Gi"}), schedule, run, event(run, "FailedCreate", ABOVE_LIMIT)]


AGAIN = ["create job web-29970000-again --from=cronjob/web", "delete job web-29970000"]


def test_a_cron_job_is_mended_and_its_refused_run_made_again():
    fix = first_fix(*cron_job(sized("2Gi"), sized("2Gi")))
    assert own_commands(fix) == ["set resources cronjob/web -c app --limits=memory=2Gi", *AGAIN]


def test_a_cron_job_that_is_mended_already_only_needs_its_run_made_again():
    assert own_commands(first_fix(*cron_job(sized("2Gi", "2Gi"), sized("2Gi")))) == AGAIN


def test_a_forbidden_setting_that_a_release_brought_is_taken_out_and_its_image_kept():
    added = {"capabilities": {"add": ["NET_ADMIN"]}}
    release = pod("web", containers=[container(image="registry.example/app:2", securityContext=added)])
    fix = first_fix(level("baseline"), *refused(INSECURE, pod("web"), release, on=["w1", "w2"]))
    assert words(fix.advice.text) == "remove `capabilities.add: [NET_ADMIN]` from `app`"


def test_a_slip_that_is_also_a_put_back_is_shown_once():
    release = pod("web", serviceAccountName="chekout", containers=[container(image="registry.example/app:2")])
    items = refused(NO_ACCOUNT.format("chekout"), pod("web", serviceAccountName="checkout"), release, on=["w1", "w2"])
    fixes = first_finding([*NODES, *accounts("checkout"), *items]).fixes
    assert [own_commands(fix)[0].split()[0] for fix in fixes] == ["patch", "rollout"]


@pytest.mark.parametrize(
    ("bound", "first"),
    [
        ({"min": "20Gi"}, "create -f -"),
        ({"max": "8Gi"}, "create -f -"),
        ({"max": "1Gi"}, "patch limitrange/house-rules"),
    ],
)
def test_claims_are_made_at_a_size_that_is_allowed_unless_that_is_far_too_small(bound, first):
    disk = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    database = controller("StatefulSet", pod("web"), replicas=2, volumeClaimTemplates=[disk])
    rule = limit_range("PersistentVolumeClaim", **{field: {"storage": size} for field, size in bound.items()})
    failure = event(database, "FailedCreate", "forbidden: maximum storage usage per PersistentVolumeClaim is 8Gi")
    fix = first_fix(rule, storage_class(), claim("other"), database, failure)
    assert own_commands(fix)[0].startswith(first)
    assert fix.advice.complete


@pytest.mark.parametrize(
    ("written", "near", "neighbours"),
    [("tenant-web", "tenant-wbe", []), ("marta", "maria", [controller("Deployment", pod("maria"))])],
    ids=["the name is the workload's own", "the near one is named after another workload"],
)
def test_no_identity_is_borrowed_on_a_likeness(written, near, neighbours):
    items = refused(NO_ACCOUNT.format(written), pod("web", serviceAccountName=written))
    assert own_commands(first_fix(*accounts(near), *neighbours, *items)) == [f"create serviceaccount {written}"]


def test_a_misspelt_sandbox_is_never_simply_dropped_from_a_release():
    sandbox = thing("RuntimeClass", "gvisor", overhead={"podFixed": {"cpu": "1"}})
    release = pod("web", runtimeClassName="gvsior", containers=[container(cpu="100m", image="registry.example/app:2")])
    items = refused('pod rejected: RuntimeClass "gvsior" not found', pod("web"), release, on=["w1", "w2"])
    fixes = first_finding([*NODES, sandbox, quota({"cpu": "1"}, {"cpu": "200m"}), *items]).fixes
    texts = [words(fix.advice.text) for fix in fixes]
    assert not any(text.startswith("remove") for text in texts)
    assert any("correct the RuntimeClass to `gvisor`" in text for text in texts)


def test_under_a_pod_s_maximum_the_defaults_give_way_and_not_the_application():
    rules = [{"type": "Container", "default": {"memory": "1Gi"}}, {"type": "Pod", "max": {"memory": "4Gi"}}]
    containers = [container(memory="3Gi", limits={"memory": "3Gi"}), container("metrics"), container("logs")]
    items = [thing("LimitRange", "rules", spec={"limits": rules}), *refused(OUTSIDE, pod("web", containers=containers))]
    finding = first_finding([*NODES, *items])
    assert "5Gi (with a default of 1Gi for `metrics` and `logs`)" in words(finding.summary)
    text = "give `metrics` a memory limit of 512Mi and give `logs` a memory limit of 512Mi"
    assert words(finding.fixes[0].advice.text) == text


def test_a_job_that_has_not_run_comes_with_the_way_to_make_it_again():
    job = controller("Job", sized("2Gi"))
    fix = first_fix(limit_range(default={"memory": "1Gi"}), job, event(job, "FailedCreate", ABOVE_LIMIT))
    assert "get job/web -o json | kubectl patch --local" in costs_of(fix)


def test_a_refusal_is_mended_in_a_cluster_without_nodes():
    items = refused(NO_ACCOUNT.format("checkout"), pod("web", serviceAccountName="checkout"))
    [stuck] = stuck_workloads_of(items, known=("Pod", "Node")).worst_first(RENDER_CONTEXT.now)
    assert own_commands(stuck.lead.fixes[0]) == ["create serviceaccount checkout"]
