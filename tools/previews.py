"""Renders the bot's real Block Kit at phone width, with slack-blocks-to-jsx in Chromium.

Run it as `python -m tools.previews [FOLDER]`. It needs npm and chromium on PATH, and the fonts Lato and Noto Color
Emoji. This is a preview, not Slack.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from bot.cli.console import TerminalChat
from bot.cluster.dumps.load import Dumps
from bot.demo.story import CHANNEL, story_told_to
from bot.model.nodes import EKS_GROUP
from bot.views.render import block_kit
from tests.support.objects import node, pod
from tests.support.timeline import Timeline

WIDTH = 390
PACKAGES = ["slack-blocks-to-jsx@1.1.1", "react@18", "react-dom@18", "esbuild", "playwright-core"]
PAGE = """
import React from "react";
import { createRoot } from "react-dom/client";
import { Message } from "slack-blocks-to-jsx";
import "slack-blocks-to-jsx/dist/style.css";
import messages from "./messages.json";

const logo = "data:image/svg+xml," + encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 36 36"><rect width="36" height="36" fill="#326ce5"/>' +
  '<text x="18" y="27" font-size="24" font-family="sans-serif" text-anchor="middle" fill="white">?</text></svg>');
createRoot(document.body.appendChild(document.createElement("div"))).render(
  Object.entries(messages).map(([name, blocks]) => (
    <div id={name} key={name} style={{ padding: 10 }}>
      <Message name="why-pending" logo={logo} time={new Date(2026, 0, 1, 9)} blocks={blocks}
        withoutWrapper={name === "home"} data={{ users: [{ id: "UASKER", name: "on-call" }] }} />
    </div>)));
"""
HTML = """<meta charset="utf-8"><link rel="stylesheet" href="out.css">
<style>* { overflow-wrap: anywhere } :not(code, pre, pre *, code *) { font-family: Lato, sans-serif !important }
button, button * { white-space: nowrap; flex-shrink: 0 }</style>
<body style="margin:0"><script src="out.js"></script>"""
CAMERA = """
const [executablePath, folder, width] = process.argv.slice(2);
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const browser = await (await import("playwright-core")).chromium.launch({ executablePath, args: quiet });
const page = await browser.newPage({ viewport: { width: +width, height: 800 }, deviceScaleFactor: 2, offline: true });
await page.goto("file://" + process.cwd() + "/index.html");
await page.waitForSelector("#alert");
for (const message of await page.locator("body > div > div").all())
  await message.screenshot({ path: `${folder}/${await message.getAttribute("id")}.png` });
await browser.close();
"""


def ec2_node(number):
    return f"ip-10-42-{11 + 16 * number}-{87 + 31 * number}.eu-west-1.compute.internal"


def node_group(name):
    """As Terraform's EKS module names it."""
    return f"{name}-20260114093012345600000011"


def recording_on_eks(folder, name):
    """The demo's cluster, with names as long as they are there."""
    text = gzip.decompress(Path(__file__).parent.parent.joinpath("bot", "recordings", f"{name}.json.gz").read_bytes())
    text = text.decode()
    for number, old in enumerate(["w-1", "w-2", "w-3", "gpu-1", "builds-1"]):
        text = re.sub(rf"(?<![\w-]){old}(?![\w-])", ec2_node(number), text)
    text = re.sub(r'"pool": ?"(\w+)"', lambda found: f'"{EKS_GROUP}": "{node_group(found[1])}"', text)
    path = Path(folder, f"{name}.json")
    path.write_text(text)
    return Dumps().read([str(path)])


def messages(folder):
    chat, shown = TerminalChat(), []
    chat.show = lambda caption, page, context: shown.append(block_kit.render(page, context)["blocks"])
    with patch("bot.demo.story._recording", partial(recording_on_eks, folder)), story_told_to(chat) as story:
        story.workloads_stick()
        alert = next(each for each in shown if "shop/checkout" in json.dumps(each))
        story.digest_falls_due()
        digest = shown[-1]
        for question in ("", "capacity"):
            chat.ask(story.services.interactions, CHANNEL, "/why-pending", question)
    return {
        "alert": alert,
        "answer": shown[-2],
        "capacity": shown[-1],
        "digest": digest,
        **lost_pool(folder),
        **home(folder),
    }


def lost_pool(folder):
    """What the platform and one team read when a pool's nodes are deleted, and once they are back."""
    routes = [{"channel": f"#{name}", "namespaces": [name]} for name in ("shop", "etl", "search")]
    with closing(Timeline(f"sqlite:///{folder}/lost.db", cluster_name="prod-eu", mention="here", routes=routes)) as t:
        in_spot = {EKS_GROUP: node_group("spot")}
        spot = [node(ec2_node(number), labels=in_spot) for number in range(3)]
        t.put(*spot)
        t.tick()
        t.remove(*spot)
        pods = []
        for namespace, name, replicas in (("etl", "ingest", 5), ("shop", "thumbs", 4), ("search", "crawler", 3)):
            pods += t.stick(name, range(replicas), "1", "2Gi", namespace=namespace, nodeSelector=in_spot)
        t.run("6m")
        [platform], [team] = t.posts(channel="CALERTS"), t.posts(channel="#shop")
        shown = {"platform": platform.payload, "team": team.payload}
        t.run("30m")
        t.put(*spot)
        t.start(*pods)
        t.stick("checkout", range(2), "500m", "40Gi")
        t.run("20m")
        shown["team-digest"] = t.answer("digest", "CSHOP", "shop")
        shown["history"] = t.answer("history --since 7d", "CSHOP", "shop")
        return {name: payload["blocks"] for name, payload in shown.items()}


def home(folder):
    """Of someone in the channel of one team, which runs in two clusters."""
    clusters = [{"name": "prod-eu"}, {"name": "prod-us", "context": "us"}]
    routes = [{"channel": "CSHOP", "namespaces": ["shop"]}]
    with closing(Timeline(f"sqlite:///{folder}/home.db", clusters=clusters, routes=routes)) as t:
        t.directory.members = {"UREADER": ["CSHOP"]}
        for cluster in t.of.values():
            cluster.remove(node("w1"), node("w2"))
            for number, pool in enumerate(["general", "general", "builds"]):
                cluster.put(node(ec2_node(number), labels={EKS_GROUP: node_group(pool), "disk": "nvme"}))
                namespace = "shop" if pool == "general" else "ci"
                cluster.put(pod(f"api-{number}", "2500m", "9Gi", on=ec2_node(number), namespace=namespace))
        t.run("2d", every="1d")  # by when the nodes that a timeline starts with are not missed
        t.stick("checkout", range(2), "500m", "2Gi", nodeSelector={"disk": "nmve"})
        t.of["prod-us"].stick("thumbs", range(2), "2", "2Gi", nodeSelector={EKS_GROUP: node_group("general")})
        t.run("6m")
        t.ask("mute thumbs 2h nodes are on order", "CSHOP")
        return {"home": t.home("UREADER")["blocks"]}


def main(target):
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        files = {
            # In Slack `verbatim` only stops automatic links and mentions. In this renderer it stops all formatting.
            "messages.json": json.dumps(messages(folder)).replace('"verbatim": true', '"verbatim": false'),
            "page.jsx": PAGE,
            "camera.mjs": CAMERA,
            "index.html": HTML,
        }
        for name, text in files.items():
            Path(folder, name).write_text(text)
        for command in (
            ["npm", "install", "--silent", "--prefix", ".", *PACKAGES],
            ["npx", "esbuild", "page.jsx", "--bundle", "--outfile=out.js", "--log-level=error"],
            ["node", "camera.mjs", shutil.which("chromium"), target.resolve(), str(WIDTH)],
        ):
            subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "previews"))
