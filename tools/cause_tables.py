"""Writes the tables at the end of docs/causes.md, from the causes and the ideas in bot/model.

Run it as `python -m tools.cause_tables`.
"""

from pathlib import Path

from bot.model.causes import Cause, PodState
from bot.model.proposals import Idea

PAGE = Path(__file__).parent.parent / "docs" / "causes.md"
MARK = "<!-- The rest is written by `python -m tools.cause_tables`. -->\n"


# What the manual calls each idea. Their order is the product's own.
IDEAS = {
    Idea.AWAIT_NODE: "Wait for a node that is on its way",
    Idea.WAIT: "Wait for pods to go, or delete a stuck pod whose template has been mended",
    Idea.LET_GROW: "Let an autoscaler add nodes",
    Idea.CORRECT: "Correct a slip, such as a unit, a misspelt label, a partner's namespace or a helper's default",
    Idea.COMPLY: "Give the pod what admission asks for, such as a limit or a securityContext, or create what it names",
    Idea.STRATEGY: "Let old pods go first, where they hold the room, the port, the disk or the quota",
    Idea.HONOR_TAINTS: "Have a spread leave out the nodes that a taint keeps the pod off",
    Idea.SCALE_BACK: "Scale back, after a jump to more than ten times the replicas",
    Idea.PUT_BACK: "Put back the one field that is at fault",
    Idea.ROLL_BACK: "Roll back",
    Idea.RELABEL: "Put back a label that the workload's own nodes have lost",
    Idea.START_PARTNER: "Start the workload that the pod must run beside",
    Idea.CAP: "Cap the VerticalPodAutoscaler that set the request",
    Idea.REPAIR_POOL: "Repair an autoscaler's pool whose nodes are not ready, or do not join",
    Idea.MEND_POOL: "Mend whatever else keeps [the pod's pool](autoscalers.md#a-pools-reason) from growing",
    Idea.RAISE_LIMIT: "Raise that pool's limit",
    Idea.UNCORDON: "Uncordon nodes",
    Idea.ADD_THE_REST: "Uncordon nodes, and add those that are still needed",
    Idea.RAISE_QUOTA: "Raise a quota, to what all that wait for it need and no further",
    Idea.ADD_NODES: "Add nodes, by pool, zone and number: the fewest that do",
    Idea.BRING_BACK: "Bring back nodes that were lost",
    Idea.REPAIR: "Repair what is broken, such as a node or a driver",
    Idea.MOVE: "Move harmless pods out of the way",
    Idea.PRIORITY: "Give a daemon priority, where what it preempts is harmless",
    Idea.OPEN_POOL: "Change a pool, or add one, so that it suits the pod",
    Idea.CUT: "Cut a request",
    Idea.SERVE_FEWER: "Let several old pods go first",
    Idea.TOLERATE: "Tolerate a taint",
    Idea.FEWER_DOMAINS: "Lower a spread's `minDomains` to the domains that there are",
    Idea.RELAX: "Make a spread or a pod affinity a preference",
    Idea.OTHER_POOL: "Send the pod to nodes other than its own",
    Idea.LOOSEN: "Widen a LimitRange or, as a last resort, lower a Pod Security level",
    Idea.INTERRUPT: "Move or preempt pods that are not harmless",
    Idea.GIVE_BACK: "Give room back: undo a smaller jump in replicas, or what let another pod preempt it",
    Idea.STOP_PILE_UP: "Stop a CronJob's runs from piling up. It goes with any other fix, so it is shown second",
    Idea.OTHER: "General advice, which nothing can try",
}


def tables():
    lines = []
    for state in PodState:
        lines += ["", f"### {state.value}", "", "| Cause | Meaning | Usual fixes |", "|---|---|---|"]
        for cause in Cause:
            if cause.info.state == state:
                lines.append(f"| `{cause}` | {cause.info.meaning} | {cause.info.usual_fixes} |")
    lines += ["", "## The ideas, in order", ""]
    lines += [f"{number}. {IDEAS[idea]}." for number, idea in enumerate(Idea, 1)]
    return "\n".join(lines) + "\n"


def page():
    prose, mark, _ = PAGE.read_text().partition(MARK)
    return prose + mark + tables()


if __name__ == "__main__":
    PAGE.write_text(page())
