"""The MCP server, as the SDK's own client finds it."""

import json
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from bot.cli.mcp.results import MOST_DATA, MOST_TEXT
from tests.support.objects import as_list, controller, deployment, node, pod, thing

ROOT = Path(__file__).parents[2]
LONG = "ip-10-42-{}-87.eu-central-1.compute.internal"
QUOTA = thing(
    "ResourceQuota", "house", spec={"hard": {"pods": "50"}}, status={"hard": {"pods": "50"}, "used": {"pods": "3"}}
)
CLUSTER = [
    *(node(LONG.format(number), labels={"pool": "general"}) for number in range(300)),
    node("zz-broken", ready="False"),
    node("zz-gpu", more={"nvidia.com/gpu": "4"}),
    pod("zz-picky", namespace="etl", nodeSelector={"pool": "gone"}),
    QUOTA,
    *deployment(pod("web", "1"), pod("web", "9"), replicas=2, on=[LONG.format(0), LONG.format(1)]),
    *deployment(pod("api", "1"), replicas=1, on=[LONG.format(2)], pending=0),
    *(pod(f"report-{number}", str(10 + number), namespace="etl") for number in range(60)),
]
TOO_LARGE = json.dumps(controller("Deployment", pod("new", "20"), replicas=1))
CALLS = {
    "one": ("explain", {"target": "shop/web"}),
    "calm": ("explain", {"target": "api", "namespace": "shop"}),
    "all": ("explain", {"details": True}),
    "nodes": ("nodes", {}),
    "all capacity": ("capacity", {}),
    "gpus": ("capacity", {"resources": ["gpu"]}),
    "capacity": ("capacity", {"group_by": ["pool"], "resources": "cpu", "sort": "free"}),
    "quota": ("quota", {"target": "shop"}),
    "scale": ("what-if", {"event": "scale", "targets": ["shop/api", 60]}),
    "fit": ("fit", {"manifest": TOO_LARGE}),
    "no such target": ("explain", {"target": "shop/wbe"}),
    "an option as a target": ("explain", {"target": "--namespace=etl"}),
    "another cluster": ("explain", {"kubeconfig": "other"}),
    "a dry run": ("fit", {"manifest": TOO_LARGE, "dry_run": "server"}),
    "standard input": ("fit", {"manifest": "-"}),
    "broken manifest": ("fit", {"manifest": "kind: [\n"}),
    "no manifest": ("fit", {}),
    "no flag": ("explain", {"details": "no"}),
    "no tool": ("mute", {}),
}


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    dump = tmp_path_factory.mktemp("mcp") / "dump.json"
    dump.write_text(json.dumps(as_list(CLUSTER)))
    server = StdioServerParameters(command=sys.executable, args=["-m", "bot", "mcp", "-f", str(dump)], cwd=ROOT)

    async def ask():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return {name: await client.call_tool(*call) for name, call in CALLS.items()} | {"tools": tools}

    return anyio.run(ask)


def test_the_tools_only_read_and_have_the_commands_arguments(talk):
    tools = {tool.name: tool for tool in talk["tools"]}
    assert list(tools) == ["explain", "capacity", "nodes", "quota", "what-if", "fit"]
    assert all(tool.annotations.read_only_hint for tool in tools.values())
    assert list(tools["explain"].input_schema["properties"]) == ["target", "namespace", "details", "show"]
    assert "free" in tools["capacity"].input_schema["properties"]["sort"]["enum"]
    assert tools["what-if"].input_schema["properties"]["event"]["enum"] == ["lose", "drain", "scale", "resize"]


def test_explain_gives_a_row_for_a_workload_with_its_commands(talk):
    [row] = talk["one"].structured_content["data"]["workloads"]
    assert (row["workload"], row["cause"], row["impact"]) == ("Deployment/web", "cpu", "stalled")
    assert row["fixes"][0]["commands"][0][:5] == ["kubectl", "-n", "shop", "rollout", "undo"]
    assert "kubectl -n shop rollout undo" in talk["one"].content[0].text


@pytest.mark.parametrize(
    ("name", "stuck"),
    [("one", True), ("calm", False), ("capacity", False), ("quota", False), ("scale", True), ("fit", True)],
)
def test_each_tool_answers(talk, name, stuck):
    assert talk[name].structured_content["stuck"] is stuck


@pytest.mark.parametrize(("name", "key", "total"), [("all", "workloads", 62), ("nodes", "nodes", 302)])
def test_a_long_answer_is_cut_and_says_by_how_much(talk, name, key, total):
    text, result = talk[name].content[0].text, talk[name].structured_content
    assert len(text) <= MOST_TEXT
    assert "\n… " in text
    assert len(json.dumps(result["data"], separators=(",", ":"))) <= MOST_DATA
    assert len(result["data"][key]) + result["left_out"][key] == total


def test_what_is_wrong_is_cut_last(talk):
    assert talk["nodes"].structured_content["data"]["nodes"][0]["name"] == "zz-broken"
    assert talk["gpus"].structured_content["data"]["nodes"][0]["name"] == "zz-gpu"


def test_a_rare_cause_is_not_lost_among_many_of_another(talk):
    data = talk["all"].structured_content["data"]
    assert data["by_cause"]["node-affinity"] == {"workloads": 1, "pods": 1, "such_as": "etl/zz-picky"}
    assert "Pod/zz-picky" in [row["workload"] for row in data["workloads"]]
    assert "node-affinity 1, such as etl/zz-picky" in talk["all"].content[0].text


def test_a_tree_that_is_cut_keeps_each_resource(talk):
    first_words = [line.split(" ")[0] for line in talk["all capacity"].content[0].text.splitlines()]
    assert {"cpu", "memory", "nvidia.com/gpu"} <= set(first_words)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("no such target", "No namespace, workload or pod is named shop/wbe"),
        ("an option as a target", "is named --namespace=etl"),
        ("another cluster", "explain has no argument kubeconfig"),
        ("a dry run", "fit has no argument dry_run"),
        ("standard input", "Give the manifest itself"),
        ("broken manifest", "the manifest: "),
        ("no manifest", "fit needs the argument manifest"),
        ("no flag", "details must be true or false"),
        ("no tool", "There is no tool mute"),
    ],
)
def test_a_mistake_is_told_and_the_server_goes_on(talk, name, words):
    assert talk[name].is_error
    assert words in talk[name].content[0].text


def test_without_the_extra_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr("bot.cli.mcp.find_spec", lambda _: None)
    ran = cli("mcp")
    assert (ran.code, "pip install '.[mcp]'" in ran.err) == (2, True)
