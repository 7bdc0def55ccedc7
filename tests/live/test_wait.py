"""`wait` beside the real controllers."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from bot.cluster.api import Api
from tests.live.test_complete_fixes import Stage
from tests.support.objects import container, pod
from tests.support.programs import eventually


@pytest.fixture
def stage(cluster, monkeypatch):
    monkeypatch.setattr("bot.commands.wait._STAYS_WHOLE", timedelta(seconds=1))
    stage = Stage(cluster, random.Random(0))
    stage.nodes(2)
    return stage


def waited(cli, stage, *words, as_kubelet=True):
    with ThreadPoolExecutor() as threads:
        ran = threads.submit(cli, "wait", *words, "--kubeconfig", stage.cluster.kubeconfig)
        while not ran.done():
            time.sleep(0.3)
            if as_kubelet:
                stage.tend()
        return ran.result()


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_it_ends_when_the_rollout_does_and_lists_only_once(cli, stage, kind, monkeypatch):
    workload = stage.serving(kind, pod("web", "1"), **({} if kind == "DaemonSet" else {"replicas": 3}))
    monkeypatch.setattr("bot.cli.wait._LOOK_EVERY", 0.01)  # so that it does look between the controllers' steps
    monkeypatch.setattr("bot.commands.wait._A_MOMENT", timedelta(seconds=20))  # which a busy machine draws out
    listed, pages = [], Api.pages
    monkeypatch.setattr(
        Api,
        "pages",
        lambda api, kind, *more, **page: listed.append((kind.name, *more, *page)) or pages(api, kind, *more, **page),
    )
    stage.edit(workload, containers=[container(cpu="2")])
    ran = waited(cli, stage, "shop/web")
    assert (ran.code, ran.out.splitlines()[-1], ran.err) == (0, "shop/web is whole.", "")
    assert " updated, " in ran.out
    assert {each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in stage.tend()} == {"2"}
    assert [each for each in listed if each[0] == "Pod" and "size" not in each] == [("Pod", "shop")]


def test_it_gives_the_cause_and_a_fix_after_which_it_passes(cli, stage):
    web = stage.serving("Deployment", pod("web", "1", "2Gi"), replicas=2)
    stage.edit(web, containers=[container(cpu="1", memory="40Gi")])
    ran = waited(cli, stage, "shop", "--stuck-after", "1s")
    assert ran.code == 1
    assert "Gave up on shop/web" in ran.out
    assert "This rollout raised memory from 2Gi to 40Gi" in ran.out
    [command] = [line.split() for line in ran.out.splitlines() if line.startswith("    kubectl")]
    stage.run(command)
    assert waited(cli, stage, "deploy/web").code == 0


def test_the_time_out_tells_what_it_was_waiting_for(cli, stage):
    stage.scale(stage.serving("Deployment", pod("web", "1"), replicas=1), 2)
    eventually(lambda: all(each["spec"].get("nodeName") for each in stage.cluster.list("Pod")))
    ran = waited(cli, stage, "shop/web", "--timeout", "4s", "--stuck-after", "0", as_kubelet=False)
    assert ran.code == 1
    assert "Timed out at" in ran.out
    assert "is starting, with no error so far" in ran.out
