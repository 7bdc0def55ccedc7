"""An incident is remembered by its real cause, and says how it ended."""

import pytest

from tests.support.objects import controller, node, owned_by, pod, replica, stamp


def revision(t, name, cpu, *, number, replicas, made=None):
    meta = {
        "name": f"web-{name}",
        "creationTimestamp": made or stamp(t.now),
        "annotations": {"deployment.kubernetes.io/revision": str(number)},
        **owned_by("Deployment/web"),
    }
    t.put(controller("ReplicaSet", pod("web", cpu), {"replicas": replicas}, meta, replicas=replicas))
    if replicas:
        wanted(t, cpu, number=number)


def wanted(t, cpu, *, number, replicas=1):
    meta = {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
    made = controller("Deployment", pod("web", cpu), meta=meta, replicas=replicas)
    t.put(made)
    return made


@pytest.fixture
def t(timeline):
    """Revision 2 of shop/web fits nowhere, and revision 1 still serves."""
    t = timeline()
    revision(t, "v1", "1", number=1, replicas=1, made=stamp(days=-1))
    t.put(replica("web", 0, "1", on="w1", meta={"creationTimestamp": stamp(days=-1)}))
    revision(t, "v2", "9", number=2, replicas=1)
    t.pods = t.stick("web", revision="v2")
    t.run("6m")
    return t


def roll_back(t):
    revision(t, "v1", "1", number=3, replicas=1, made=stamp(days=-1))
    t.remove(*t.pods)


def mend_template(t):
    revision(t, "v3", "2", number=3, replicas=1)
    t.remove(*t.pods)
    t.start(*t.stick("web", cpu="2", revision="v3"))


def add_node(t):
    large = node("w3", "16")
    large["metadata"]["creationTimestamp"] = stamp(t.now)
    t.put(large, replica("web", 0, "9", revision="v2", on="w3"))


def scale_down(t):
    wanted(t, "9", number=2, replicas=0)
    t.remove(*t.pods, replica("web", 0))


def delete(t):
    t.remove(wanted(t, "9", number=2), *t.pods, replica("web", 0))


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (roll_back, "it was rolled back"),
        (mend_template, "its template was changed"),
        (add_node, "nodes were added"),
        (scale_down, "it was scaled down"),
        (delete, "it was deleted"),
        (lambda t: t.start(*t.pods), "its pods started"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_how_it_ended(t, end, words):
    end(t)
    t.run("3m")
    for record in (t.posts("Resolved")[0].text, t.ask("history"), t.ask("digest")):
        assert words in record


def test_a_pod_that_the_scheduler_has_yet_to_see_is_no_new_cause(t):
    revision(t, "v3", "2", number=3, replicas=1)
    t.remove(*t.pods)
    mended = t.stick("web", cpu="2", revision="v3")
    t.run("20s", every="5s")
    t.run("70s", every="70s")
    t.start(*mended)
    t.run("3m")
    assert t.replies() == []
    for record in (t.posts("Resolved")[0].text, t.ask("history")):
        assert ("asks for 9 CPUs" in record, "kube-scheduler" in record) == (True, False)


@pytest.mark.parametrize(("second_lasts", "remembered"), [("6m", "9 CPUs"), ("40m", "99Gi")])
def test_it_is_remembered_by_the_cause_that_held_it_longest(t, second_lasts, remembered):
    t.run("14m", every="7m")
    pods = t.stick("web", cpu="1", memory="99Gi", revision="v2", meta={"creationTimestamp": stamp()})
    t.run(second_lasts, every="2m")
    assert [reply.title for reply in t.replies()] == ["shop/web: the cause has changed"]
    t.start(*pods)
    t.run("3m")
    assert remembered in t.posts("Resolved")[0].text
