"""What holds a pod back besides the scheduler's filters: queues, gangs, gates, other schedulers, priority, an
absent partner and autoscalers.

To add one, write a module with an `Explainer`, list it here, and give any new cause its row in `model/causes.py`.
"""

from bot.diagnosis.explainers.autoscaler import NewNode
from bot.diagnosis.explainers.explainer import Explainer
from bot.diagnosis.explainers.gang import GangScheduling
from bot.diagnosis.explainers.other_scheduler import OtherScheduler
from bot.diagnosis.explainers.partner import Partner
from bot.diagnosis.explainers.preemption import Preemption
from bot.diagnosis.explainers.queue import KueueAdmission, VolcanoAdmission
from bot.diagnosis.explainers.scheduling_gates import SchedulingGates

# The first that gives a headline names the cause.
EXPLAINERS: tuple[Explainer, ...] = (
    KueueAdmission(),
    VolcanoAdmission(),
    GangScheduling(),
    SchedulingGates(),
    OtherScheduler(),
    Preemption(),
    Partner(),
    NewNode(),
)
