"""What one cluster has to say to one person."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from bot.commands.notes import on_missing_prometheus
from bot.commands.past_use import wanted_by
from bot.commands.questions import Disruptions, Explain, Nodes, Question, usage_wanted
from bot.commands.requests import AddMute, ForEachCluster, History, MuteRequest, ShowRoutes, Unmute
from bot.commands.targets import Target
from bot.commands.vocabulary import Names
from bot.commands.what_ifs import HeavyQuestion
from bot.diagnosis.recent import Borrower
from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.incident import Stage
from bot.model.errors import StoreError, UsageError
from bot.model.snapshot import Snapshot
from bot.model.text import Fact, Since, say
from bot.model.workloads import Workload
from bot.services.alerting.mutes import Mutes, scopes_of
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.fleet import FleetMember
from bot.services.interactions.forecasts import RecentForecasts
from bot.services.interactions.history import past_incidents
from bot.services.interactions.routes import routes_page
from bot.services.requester import Requester
from bot.views.document import Page, RenderContext
from bot.views.finding import caveats
from bot.views.messages import history as history_view
from bot.views.messages import mutes as mutes_view
from bot.views.messages.clusters import CalmCluster
from bot.views.reports.problem_list import OnRecord, OpenAlert, StuckInCluster

# How many seconds an answer waits for metrics: briefly where they only refine it, longer where they were asked for.
_WAIT_TO_REFINE = 0.1
_WAIT_FOR_NODE_LOAD = 2
_WAIT_FOR_REAL_USE = 20
_WAIT_FOR_PAST_USE = 1
_WORTH_TELLING = timedelta(seconds=5)  # as the age of a diagnosis
_MOST_READ_WHOLE = 10  # incidents
_SECOND = timedelta(seconds=1)  # the least age that can be told


@dataclass(frozen=True)
class ClusterAnswer:
    """Its page is made only if it is shown. Ask for `notes` after that, since they tell how old the diagnoses were."""

    context: RenderContext
    page: Callable[[], Page]
    notes: Callable[[], list[Fact]] = list
    is_empty: bool = False  # it only says that there is nothing
    stuck: Sequence[StuckWorkload] = ()
    not_ready: Sequence[NotReady] = ()


class ClusterAnswers:
    def __init__(
        self, member: FleetMember, requester: Requester, *, links: ThreadLinks, forecasts: RecentForecasts
    ) -> None:
        self.cluster, self.database = member
        self.requester = requester
        self.mutes = Mutes(self.database)
        self._links = links
        self._forecasts = forecasts
        self._context = requester.context
        self._prometheus_note = ""

    def answer(self, request: ForEachCluster) -> ClusterAnswer:
        if isinstance(request, MuteRequest):
            return self._about_mutes(request)
        if isinstance(request, ShowRoutes):
            return ClusterAnswer(self._context, partial(routes_page, self.cluster, self.requester, request.namespace))
        if isinstance(request, History):
            past = self._past(request)
            return ClusterAnswer(
                self._context, partial(history_view.page, past, self._context), is_empty=not past.total
            )
        if isinstance(request, HeavyQuestion):
            return self._what_if(request)
        return self._report(request)

    def names_among(self, words: Set[str]) -> Names:
        return Names.among(words, self.cluster.current().stuck_workloads, self._context.audience)

    def as_calm(self) -> CalmCluster:
        return CalmCluster(self.cluster.name, is_current=self.cluster.snapshot().trusted)

    def caveats(self, snapshot: Snapshot | None = None) -> list[Fact]:
        return caveats(snapshot or self.cluster.snapshot(), self._context)

    def want_metrics(self, question: Question, *, seconds_spent: float) -> None:
        """It waits for what is left of the question's patience, which all clusters share."""
        self._want_past_use(question, seconds_spent)
        namespaces = usage_wanted(question, self.cluster.snapshot())
        if namespaces:
            patience: float = _WAIT_TO_REFINE
        elif namespaces is None:  # those of every namespace, as for `capacity -u`
            patience = _WAIT_FOR_REAL_USE
        elif isinstance(question, Nodes):
            patience = _WAIT_FOR_NODE_LOAD
        else:
            return
        self.cluster.want_usage(namespaces, max(0, patience - seconds_spent))

    def _want_past_use(self, question: Question, seconds_spent: float) -> None:
        if want := self.cluster.want_past_use:
            wanted = wanted_by(question, self.cluster.current().stuck_workloads, self._context)
            patience = _WAIT_TO_REFINE if isinstance(question, Explain) else _WAIT_FOR_PAST_USE
            self._prometheus_note = want(wanted, max(0, patience - seconds_spent))

    def with_record(self, answer: ClusterAnswer) -> StuckInCluster:
        on_record = self._on_record([stuck.workload for stuck in answer.stuck]) if answer.stuck else OnRecord()
        return StuckInCluster(answer.stuck, answer.context, on_record, answer.not_ready)

    def last_diagnosis(self, target: Target) -> ClusterAnswer | None:
        """What was last said of a target that no longer exists, if it is on record."""
        try:
            incidents = self._past(History(target)).newest if target.name else ()
        except StoreError:  # the answer is then that there is no such thing now, which is still true
            return None
        if not incidents:
            return None
        page = partial(history_view.last_diagnosis, target.name, incidents[0], self._context)
        return ClusterAnswer(self._report_context, page, self.caveats)

    def _past(self, request: History) -> history_view.PastIncidents:
        return past_incidents(request, FleetMember(self.cluster, self.database), self.requester, self._links)

    def _about_mutes(self, request: MuteRequest) -> ClusterAnswer:
        context = self._context
        stuck_workloads = self.cluster.current().stuck_workloads
        if isinstance(request, AddMute):
            if request.target != Target():
                self._need_view()
            scopes = scopes_of(request.target, stuck_workloads, self.requester.context.audience)
            if request.is_of_root_cause:
                root_cause = next(iter(self._on_record(scopes).root_causes.values()), None)
                page = self.mutes.mute_root_cause(self.requester, root_cause, request.duration, request.reason)
            else:
                page = self.mutes.mute(self.requester, scopes, request.duration, request.reason)
            return ClusterAnswer(context, lambda: page)
        if isinstance(request, Unmute):
            ended, remaining = self.mutes.unmute(self.requester, stuck_workloads, request.target)
            return ClusterAnswer(context, partial(mutes_view.unmuted, ended, remaining, context), is_empty=not ended)
        mutes = self.mutes.listed(self.requester)
        return ClusterAnswer(context, partial(mutes_view.listed, mutes, context), is_empty=not mutes)

    def _need_view(self) -> None:
        if not self.cluster.snapshot().loaded:
            raise UsageError("I have no full view of the cluster yet. If that lasts, my log says why.")

    @property
    def _report_context(self) -> RenderContext:
        """A report holds only what the audience owns, so it may name the namespaces that those workloads are in."""
        return replace(self._context, audience=self._context.audience.reach)

    def _report(self, question: Question) -> ClusterAnswer:
        self._need_view()
        context = self._context
        missing: list[Fact] = [*on_missing_prometheus(question, self.cluster.snapshot())]
        if self._prometheus_note:
            missing.append(self._prometheus_note)
        if isinstance(question, Disruptions):
            try:
                question = self._with_recorded(question)
            except StoreError:
                missing.append("The database cannot be reached, so older disruptions are missing.")
        if isinstance(question, Explain):
            question = replace(question, on_record=partial(self._on_record, with_alerts=question.topic == "status"))

        borrower = Borrower(self.cluster.recent, self.cluster.current().stuck_workloads)
        stuck_workloads = borrower.stuck_workloads
        answer = question.answer(stuck_workloads, context)

        def notes() -> list[Fact]:
            found = list(missing)
            if borrower.oldest and context.now - borrower.oldest >= _WORTH_TELLING:
                words = "Diagnosed {time} ago. Room that other pods have taken or freed since then is not counted."
                found.append(say(words, time=Since(borrower.oldest)))
            return found + self._warnings(stuck_workloads.snapshot)

        is_empty = isinstance(question, Explain) and not answer.stuck and not answer.not_ready
        return ClusterAnswer(
            self._report_context,
            answer.page,
            notes,
            is_empty=is_empty,
            stuck=answer.workloads,
            not_ready=answer.not_ready,
        )

    def _what_if(self, question: HeavyQuestion) -> ClusterAnswer:
        self._need_view()
        forecast = self._forecasts.answer(question, self._context)
        self._context = replace(self._context, now=self.cluster.clock())  # it may have waited for its turn
        notes: list[Fact] = []
        if self._context.now - forecast.began >= _SECOND and not forecast.is_of(self.cluster.current()):
            notes.append(say("Simulated on the cluster as it was {time} ago.", time=Since(forecast.began)))
        notes += self._warnings(self.cluster.snapshot())
        return ClusterAnswer(self._report_context, forecast.copy_of_page, lambda: notes)

    def _warnings(self, snapshot: Snapshot) -> list[Fact]:
        if self.database.in_reach(self._context.now):
            return self.caveats(snapshot)
        return ["⚠️ The database cannot be reached, so no alert is being sent.", *self.caveats(snapshot)]

    def _on_record(self, workloads: Sequence[Workload], *, with_alerts: bool = False) -> OnRecord:
        """An answer does without it while the database is away."""
        now = self._context.now
        if not self.database.is_prompt(now):
            return OnRecord()
        try:
            with self.database.reading() as records:
                outlines = records.incidents.outlines(workloads)
                only = [outline.id for outline in outlines]
                few = records.incidents.with_ids(only) if with_alerts and len(only) <= _MOST_READ_WHOLE else ()
                links = self._links.by_incident(records, self.requester.channels, outlines, active_since=now, only=only)
        except StoreError:
            return OnRecord()
        return OnRecord(
            root_causes={each.workload: each.root_cause for each in outlines if each.root_cause},
            threads={each.workload: links[each.id] for each in outlines if each.id in links},
            alerts={
                each.workload: OpenAlert(each.since, each.acknowledged_by) for each in few if each.stage == Stage.OPEN
            },
        )

    def _with_recorded(self, question: Disruptions) -> Disruptions:
        assert question.since, "Slack always sets a period"
        with self.database.reading() as records:
            return replace(question, recorded=records.disruptions(self._context.now - question.since))
