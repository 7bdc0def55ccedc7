"""What each question wants of Prometheus."""

from bot.commands.questions import Capacity, Explain, Nodes, Question, stuck_among
from bot.commands.targets import resolve
from bot.commands.what_ifs import Resize, one_workload
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.errors import UsageError
from bot.reports.capacity import CapacityReport
from bot.reports.headroom import pods_on
from bot.reports.past_use import PastUseWanted, for_idle, for_stuck
from bot.views.document import RenderContext


def wanted_in_advance(question: Question) -> PastUseWanted:
    """As much as can be told before the cluster is read."""
    match question:
        case Nodes():
            return PastUseWanted(load_period=question.load_period)
        case Capacity():
            return PastUseWanted(expects_workloads=question.options.usage)
        case _:
            return PastUseWanted(expects_workloads=isinstance(question, Explain | Resize))


def wanted_by(question: Question, stuck_workloads: StuckWorkloads, context: RenderContext) -> PastUseWanted:
    all_pods, snapshot = stuck_workloads.workload_pods, stuck_workloads.snapshot
    match question:
        case Nodes():
            return wanted_in_advance(question)
        case Capacity(options) if options.usage:
            nodes = CapacityReport(snapshot, options, context.audience).nodes
            return for_idle(pods_on(snapshot, nodes, options.namespace), all_pods, context.audience)
        case Explain(target):
            try:
                named = resolve(target, stuck_workloads, context.audience)
            except UsageError:  # the answer says so
                return PastUseWanted()
            return for_stuck(stuck_among(named, stuck_workloads, context), all_pods)
        case Resize(target):
            try:
                workload = one_workload(target, stuck_workloads, context.audience)
            except UsageError:
                return PastUseWanted()
            return PastUseWanted([workload], pods_of=all_pods.pods_of)
        case _:
            return PastUseWanted()
