"""Answers the text of a command, whether someone typed it or a button held it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from bot.commands import grammar, slash
from bot.commands.questions import Disruptions, Explain, Nodes, Question, capacity_command
from bot.commands.requests import AddMute, Help, History, MuteRequest, Request, ShowDigest, Unmute
from bot.commands.targets import NoSuchTarget, Target
from bot.diagnosis.recent import Borrower
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.digest import DAY
from bot.model import kinds
from bot.model.errors import StoreError, UsageError
from bot.model.snapshot import Snapshot
from bot.model.text import Mention, Since, say
from bot.model.workloads import Workload
from bot.services.alerting.digest import Digests
from bot.services.alerting.mutes import Mutes, Requester
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import WatchedCluster
from bot.store.database import Database
from bot.store.incidents import Headline
from bot.views.document import Action, Actions, Context, Page, RenderContext
from bot.views.finding import caveats
from bot.views.messages import help as help_view
from bot.views.messages import history as history_view
from bot.views.reports.explain import OnRecord, details_button

# How many seconds an answer waits for metrics: briefly where they only refine it, longer where they were asked for.
_WAIT_TO_REFINE = 0.1
_WAIT_FOR_NODE_LOAD = 2
_WAIT_FOR_REAL_USE = 20
_WORTH_TELLING = timedelta(seconds=5)  # as the age of a diagnosis


class Reply(NamedTuple):
    page: Page
    context: RenderContext
    public: bool = False


class _Answered(NamedTuple):
    page: Page
    context: RenderContext
    about: StuckWorkload | None = None


class CommandAnswers:
    def __init__(
        self, *, cluster: WatchedCluster, database: Database, digests: Digests, mutes: Mutes, links: ThreadLinks
    ) -> None:
        self._links = links
        self._cluster = cluster
        self._database = database
        self._digests = digests
        self._mutes = mutes

    def answer(self, text: str, requester: Requester, *, public: bool = False) -> Reply:
        request, notes = slash.parse(text)
        page, context, about = self._page(request, requester)
        page.footer += [Context(note) for note in notes]
        if isinstance(request, Help | MuteRequest):  # these are never shared
            return Reply(page, context)
        if public:
            page.footer.append(Context(say("Shared by {who}", who=Mention(requester.user))))
            if about and isinstance(request, Explain) and not request.details:
                page.footer.append(Actions([details_button(about.workload)]))
        else:
            page.footer.append(self._buttons(request, text, about))
        return Reply(page, context, public)

    def _page(self, request: Request, requester: Requester) -> _Answered:
        context = requester.context
        if isinstance(request, Help):
            return _Answered(help_view.usage(slash.USAGE, context), context)
        if isinstance(request, MuteRequest):
            return _Answered(self._mutes_page(request, requester), context)
        if isinstance(request, History):
            return _Answered(history_view.page(self._history(request.target, requester), context), context)
        if isinstance(request, ShowDigest):
            return _Answered(self._digests.page(requester.channel, context.now - DAY, context.now, context), context)
        return self._report(request, requester)

    def _buttons(self, request: Request, text: str, about: StuckWorkload | None) -> Actions:
        buttons = []
        if about and isinstance(request, Explain) and not request.details:
            buttons.append(details_button(about.workload))
        if isinstance(request, Explain) and self._cluster.snapshot().knows(kinds.NODE):
            buttons.append(("Capacity", Action.ASK_CAPACITY, capacity_command(about)))
        buttons.append(("Share to channel", Action.SHARE, text.strip() or "explain"))
        return Actions(buttons)

    def _mutes_page(self, request: MuteRequest, requester: Requester) -> Page:
        if isinstance(request, AddMute):
            return self._mutes.mute_target(
                requester=requester,
                stuck_workloads=self._cluster.current().stuck_workloads,
                target=request.target,
                duration=request.duration,
                reason=request.reason,
            )
        if isinstance(request, Unmute):
            return self._mutes.unmute(requester, self._cluster.current().stuck_workloads, request.target)
        return self._mutes.listed(requester)

    def _report(self, question: Question, requester: Requester) -> _Answered:
        context = requester.context
        snapshot = self._cluster.snapshot()
        if not snapshot.loaded:
            raise UsageError("I have no full view of the cluster yet. Ask again in a moment.")
        self._wait_for_metrics(question, snapshot)

        notes = []
        if isinstance(question, Disruptions):
            try:
                question = self._with_recorded(question, context)
            except StoreError:
                notes.append(Context("The database cannot be reached, so older disruptions are missing."))
        if isinstance(question, Explain):
            question = replace(question, on_record=partial(self._on_record, requester))

        borrower = Borrower(self._cluster.recent, self._cluster.current().stuck_workloads)
        stuck_workloads = borrower.stuck_workloads
        about = None
        try:
            answer = question.answer(stuck_workloads, context)
            page, about = answer.page(), answer.about
        except NoSuchTarget as not_found:
            last = self._last_diagnosis(question, requester)
            if last is None:
                raise NoSuchTarget(_with_hint(str(not_found), question)) from not_found
            page = last

        if borrower.oldest and context.now - borrower.oldest >= _WORTH_TELLING:
            words = "Diagnosed {time} ago. Room that other pods have taken or freed since then is not counted."
            notes.append(Context(say(words, time=Since(borrower.oldest))))
        if not self._database.in_reach(context.now):
            notes.append(Context("⚠️ The database cannot be reached, so no alert is being sent."))
        page.footer += [*notes, *caveats(stuck_workloads.snapshot, context)]
        # A report holds only what the audience owns, so it may name the namespaces that those workloads are in.
        return _Answered(page, replace(context, audience=context.audience.reach), about)

    def _on_record(self, requester: Requester, workloads: Sequence[Workload]) -> OnRecord:
        """An answer does without it while the database is away."""
        now = requester.context.now
        if not self._database.is_prompt(now):
            return OnRecord()
        try:
            with self._database.reading() as records:
                outlines = records.incidents.outlines(workloads)
                only = [outline.id for outline in outlines]
                links = self._links.by_incident(records, requester.channel, outlines, active_since=now, only=only)
        except StoreError:
            return OnRecord()
        return OnRecord(
            root_causes={each.workload: each.root_cause for each in outlines if each.root_cause},
            threads={each.workload: links[each.id] for each in outlines if each.id in links},
        )

    def _wait_for_metrics(self, question: Question, snapshot: Snapshot) -> None:
        namespaces = question.usage_wanted(snapshot)
        if namespaces:
            self._cluster.want_usage(namespaces, _WAIT_TO_REFINE)
        elif namespaces is None:  # those of every namespace, as for `capacity -u`
            self._cluster.want_usage(namespaces, _WAIT_FOR_REAL_USE)
        elif isinstance(question, Nodes):
            self._cluster.want_usage(namespaces, _WAIT_FOR_NODE_LOAD)

    def _with_recorded(self, question: Disruptions, context: RenderContext) -> Disruptions:
        assert question.since, "Slack always sets a period"
        start = context.now - question.since
        with self._database.reading() as records:
            return replace(question, recorded=records.disruptions(start))

    def _last_diagnosis(self, question: Question, requester: Requester) -> Page | None:
        """What was last said of a target that no longer exists, if it is on record."""
        if not isinstance(question, Explain) or not question.target.name:
            return None
        try:
            incidents = self._history(question.target, requester).newest
        except StoreError:  # the answer is then that there is no such thing now, which is still true
            return None
        if not incidents:
            return None
        return history_view.last_diagnosis(question.target.name, incidents[0], requester.context)

    def _history(self, target: Target, requester: Requester) -> history_view.PastIncidents:
        """It includes what was routed to the channel from a namespace that is gone, which no route matches now."""
        audience = requester.context.audience
        name = target.name or target.namespace
        with self._database.reading() as records:
            found = []
            for each in records.incidents.history(name, audience.reach.namespaces, requester.channel):
                may_see = audience.owns(each.workload) or each.channel == requester.channel
                if may_see and _is_named(each, target):
                    found.append(each)
            newest = records.incidents.with_ids([each.id for each in found[: history_view.MOST_SHOWN]])
        return history_view.PastIncidents(newest, len(found), workloads=len({each.workload for each in found}))


def _is_named(incident: Headline, target: Target) -> bool:
    """Whether the target names the incident's namespace, its workload, or a pod that it reported."""
    namespace = incident.workload.namespace
    if target.as_namespace in ("", namespace) or target.names(*incident.workload):
        return True
    return incident.reported_pod and target.names(namespace, "Pod", target.name)


def _with_hint(not_found: str, question: Question) -> str:
    """`explain` is the default command, so a target that does not exist may have been meant as another command."""
    if isinstance(question, Explain) and (hint := grammar.suggest_command(question.target.parts, slash.USAGE)):
        return f"{not_found} {hint}"
    return not_found
