from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.commands import slash
from bot.commands.sentences.intents import INTENTS
from bot.commands.sentences.reading import intent_of
from bot.commands.sentences.sentence import Sentence
from bot.commands.vocabulary import Names, NotFollowed, Vocabulary
from bot.model.errors import UsageError
from bot.model.workloads import Workload

NAMESPACES = {"shop", "data", "it", "default", "maps-prod"}
WORKLOADS = {"checkout", "cart", "etl", "status", "room", "api", "payment-api", "scheduler", "web"}
STUCK = ("checkout", "cart")
PLACES = {"w-1": "w-1", "w-2": "w-2", "general": "pool=general", "eu-1a": "zone=eu-1a"}
WEDNESDAY_AFTERNOON = datetime(2027, 3, 24, 14, 30, tzinfo=ZoneInfo("Europe/Berlin"))  # the clocks change on Sunday


def in_shop(name):
    return Workload("shop", "Deployment", name)


IN_THREAD = {"thread": [in_shop("cart")]}


def vocabulary(workloads=WORKLOADS - {"status", "room"}, stuck=STUCK, now=WEDNESDAY_AFTERNOON, **more):
    def names_among(words):
        named = {name: [in_shop(name)] for name in {*workloads, *stuck} & words}
        places = {word: place for word, place in PLACES.items() if word in words}
        return Names(
            NAMESPACES,
            named,
            places,
            [in_shop(name) for name in stuck],
            pools={"general", "highmem-r6i"},
            every_workload=lambda: map(in_shop, {*workloads, *stuck}),
        )

    return Vocabulary(["prod-eu", "prod-us", "default"], names_among, now=now, **more)


def read(text, **options):
    command = slash.parse(text, vocabulary(**options))
    return f"{command.text} @{command.cluster}" if command.cluster else command.text


@pytest.mark.parametrize(
    ("sentence", "command"),
    [
        ("why is checkout pending?", "explain checkout"),
        ("Why's Checkout not starting?!", "explain checkout"),
        ("why isn’t checkout running in shop", "explain shop/checkout"),
        ("what's wrong with deploy/checkout :cry:", "explain deploy/checkout"),
        ("hey, can you look at `shop/checkout`?", "explain shop/checkout"),
        ("what is stuck?", "explain"),
        ("status", "explain"),
        ("anything stuck in data?", "explain data"),
        ("what is stuck in it", "explain it"),
        ("why is it stuck", "explain"),
        ("what is stuck in PROD-US?", "explain @prod-us"),
        ("give me the details on cart", "explain cart --details"),
        ("why is chekout stuck", "explain chekout"),
        ("is checkout stuck for want of room?", "explain checkout"),
        ("how much room is left in prod-eu", "capacity @prod-eu"),
        ("show me the nodes", "nodes"),
        ("was anything evicted in shop?", "disruptions -n shop"),
        ("has checkout been stuck before?", "history checkout"),
        ("what is muted?", "mute"),
        ("please mute checkout for 2 hours", "mute checkout 2h"),
        ("mute checkout in prod-us for a day we are on it", "mute checkout 1d we are on it @prod-us"),
        ("mute everything in shop for 30 min", "mute shop 30m"),
        ("mute checkout for 1.5 hours", "mute checkout 1h30m"),
        ("silence checkout for 2 hours", "mute checkout 2h"),
        ("mute checkout for 2 hours -n shop", "mute checkout 2h -n shop"),
        ("mute checkout in shop for 2h", "mute -n shop checkout 2h"),
        ("mute checkout prod-us 2h", "mute checkout 2h @prod-us"),
        ("mute all 1h in prod-us", "mute all 1h @prod-us"),
        ("mute everything for 1h in the namespace shop in prod-eu, sorry", "mute shop 1h sorry @prod-eu"),
        ("mute all 1h in a meeting", "mute all 1h in a meeting"),
        ("mute checkout 2h prod-eu", "mute checkout 2h @prod-eu"),
        ("mute all alerts for checkout for 2h.", "mute checkout 2h"),
        ("mute 1h cart", "mute cart 1h"),
        ("mute everything in default for 1h", "mute default 1h"),
        ("mute everything in the cluster default for 1h", "mute all 1h @default"),
        ("unmute checkout in prod-eu", "unmute checkout @prod-eu"),
        ("is checkout muted?", "mute"),
        ("why is payment api pending", "explain payment-api"),
        ("why can't the scheduler place checkout", "explain checkout"),
        ("api is fine but etl is stuck, why is etl pending", "explain etl"),
        ("why is billing pending in shop?", "explain shop/billing"),
        ("checkout is 0/3 ready since the ci/cd run, why?", "explain checkout"),
        ("why is checkout pending? it worked before", "explain checkout"),
        ("what was stuck yesterday", "history --since 2d"),
        ("are we out of gpus", "capacity"),
        ("were any pods evicted for memory in the last 3 days", "disruptions --since 3d"),
        ("any evictions this week?", "disruptions --since 7d"),
        ("history status", "history status"),
        ("how long was checkout stuck this week?", "history checkout --since 7d"),
        ("what was stuck since monday", "history --since 2d14h30m"),
        ("we drained w-1 and now checkout is pending", "explain checkout"),
        ("I scaled web to 40 and it's stuck", "explain web"),
        ("what changed in web?", "explain web --show changes"),
        ("anything pendng?", "explain"),
        ("how full is the general pool?", "capacity -l pool=general"),
        ("who is hogging the memory in shop?", "capacity -n shop --group-by pod --sort requested"),
        ("how many more pods can the cluster take?", "capacity"),
        ("are we over quota in data?", "quota -n data"),
        ("quota left?", "quota"),
        ("can we mute cart for 2h?", "mute cart 2h"),
        ("when was checkout last stuck?", "history checkout"),
        ("is w-1 ok?", "nodes -l kubernetes.io/hostname=w-1"),
        ("can I scale web to 40?", "what-if scale web 40"),
        ("can web go from 3 to 50 replicas?", "what-if scale web 50"),
        ("is there room for 10 more web pods?", "what-if scale web +10"),
        ("can we double web?", "what-if scale web 2x"),
        ("can I scale billing to 3?", "what-if scale billing 3"),
        ("could web run with 4 GB and 500m cpu?", "what-if resize web memory=4Gi cpu=500m"),
        ("can I drain w-1 and w-99 tonight?", "what-if drain w-1 w-99"),
        ("what happens if eu-1a goes down in prod-us?", "what-if lose zone=eu-1a @prod-us"),
        ("what if the spot nodes are reclaimed", "what-if lose pool=spot"),
        ("can we upgrade the cluster?", "what-if drain kubernetes.io/os=linux --one-by-one"),
        ("I'm on the checkout one", "ack checkout"),
        ("is payment healthy?", "explain shop/payment-api"),
        ("what-if scale payment 3", "what-if scale shop/payment-api 3"),
        ("what is stuck in maps?", "explain maps-prod"),
        ("chekout-api pending why", "explain chekout-api"),
        ("how much memory is free on the highmem nodes?", "capacity -l pool=highmem-r6i"),
        ("we're rotating the highmem nodes, will anything break?", "what-if drain pool=highmem-r6i --one-by-one"),
        ("0/6 nodes are available: 6 Insufficient memory.", "explain"),
        ("explain everything", "explain"),
        ("checkout --cluster prod-us", "checkout @prod-us"),
        ("capacity --cluster=prod-eu -u", "capacity -u @prod-eu"),
    ],
)
def test_a_sentence_is_read_as_a_command(sentence, command):
    assert read(sentence) == command


@pytest.mark.parametrize("text", ["checkout", "shop checkout", "deploy checkout -d", "nodes -l a=b", "mute all 1h why"])
def test_a_command_is_left_as_it_is(text):
    command = slash.parse(text, vocabulary())
    assert (command.text, command.notes) == (text, [])


def test_a_name_comes_before_the_same_word_in_english():
    assert read("status", workloads=WORKLOADS) == "status"
    assert read("how is room", workloads=WORKLOADS) == "explain room"


@pytest.mark.parametrize(
    "sentence",
    [
        "why did you mute checkout for 2h",
        "do not mute checkout 2h",
        "should I mute this for 2h?",
        "if it is still stuck, mute it for 1h",
        "on it?",
        "I'm not on it",
        "who is looking at this?",
        "looking for checkout",
        "should I ask platform?",
        "tell platform not to worry",
    ],
)
def test_what_only_speaks_of_a_change_makes_none(sentence):
    try:
        assert read(sentence, **IN_THREAD).startswith("explain")
    except NotFollowed as refusal:
        assert str(refusal) == "I did not follow that."


def test_the_answer_says_how_it_was_read_and_what_it_passed_over():
    [note] = slash.parse("why are checkout and cart stuck", vocabulary()).notes
    assert note == 'Read as "explain checkout". I take one at a time, so ask again about cart.'
    assert slash.parse("what is stuck?", vocabulary()).notes == []


def test_in_a_thread_it_means_the_alert():
    in_thread = IN_THREAD
    assert read("mute it for an hour", **in_thread) == "mute shop/deployment/cart 1h"
    assert read("mute all of this for 1h", **in_thread) == "mute shop/deployment/cart 1h"
    assert read("mute 1h -n data", **in_thread) == "mute 1h -n data"
    assert read("why is billing pending?", **in_thread) == "explain billing"
    for question in ("any idea what that means?", "what is going on here?", "why??"):
        command = slash.parse(question, vocabulary(**in_thread))
        assert (command.text, command.means_everything) == ("explain", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thanks, that fixed it!", "welcome"),
        ("mute all for 1h except checkout", "takes no exceptions"),
        ("what is the weather like in Paris", "I did not follow that"),
        ("could you order lunch", "I did not follow that"),
        ("what version is web running?", "I did not follow that"),
        ("how much are we spending?", "I did not follow that"),
        ("delete the checkout pod", "I only read the cluster"),
        ("could we remove 1 node from general?", "Which nodes"),
        ("can we survive an AZ outage", "Which nodes"),
        ("can web have 2 replicas at 21Gi?", "not both at once"),
        ("can we drain all but w-1", "cannot leave nodes out"),
        ("can I raise the limit of web to 8Gi?", "not a limit"),
        ("mute checkout until 5pm PST", "I read times in Europe/Berlin"),
        ("mute checkout until jan 5", "in the past"),
        ("mute checkout until feb 31", "no date or time"),
        ("mute everything except checkout for 1h", "more than one target"),
        ("--cluster prod-ap", "No cluster is named prod-ap. You can ask about: prod-eu, prod-us, default."),
        ("--cluster prod-eu --cluster prod-us", "once"),
        ("nodes --cluster", "--cluster needs a value"),
        ("why " * 201, "more than 200 words"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


@pytest.mark.parametrize("intent", INTENTS, ids=lambda intent: intent.examples[0])
def test_each_example_is_read_as_its_own_intent(intent):
    for example in intent.examples:
        sentence = Sentence(slash.normalise(example), vocabulary(**IN_THREAD))
        assert intent_of(sentence)[0] is intent, example
        if intent.command:
            assert read(example, **IN_THREAD).split()[0] == (intent.in_thread or intent.command).split()[0]


@pytest.mark.parametrize(
    ("sentence", "command"),
    [
        ("what about 8gi?", "what-if resize shop/deployment/cart memory=8Gi"),
        ("what if I go from 20Gi to 12Gi", "what-if resize shop/deployment/cart memory=12Gi"),
        ("what's the max memory I can request?", "what-if resize shop/deployment/cart memory"),
        ("would one replica fit?", "what-if scale shop/deployment/cart 1"),
        ("how much quota is left?", "quota -n shop"),
        ("can the api team fix this?", "explain --show fixes"),
        ("and etl?", "explain etl"),
        ("is the site down?", "explain --show status"),
        ("i’m on it, thanks", "ack"),
        ("on it :eyes:", "ack"),
        ("ack, fix incoming", "ack"),
        ("on it, will check with etl", "ack shop/cart"),
        ("why is registry pending?", "explain registry"),
        ("why is the rollout stuck?", "explain"),
        ("rollback isn't an option. what else can we do", "explain --show fixes"),
        ("what if quota was 8 cpu", "explain --show fixes"),
        ("is the autoscaler going to add a node", "explain --show status"),
        ("whats eating the quota", "capacity -n shop --group-by pod --sort requested"),
    ],
)
def test_a_follow_up_is_about_the_alert(sentence, command):
    assert read(sentence, **IN_THREAD) == command


@pytest.mark.parametrize(
    ("words", "duration"),
    [
        ("until tomorrow", "18h30m"),
        ("until tomorrow at 10am", "19h30m"),
        ("till 5pm", "2h30m"),
        ("until 9:30", "19h"),
        ("until Wednesday", "6d17h30m"),
        ("for the weekend", "4d17h30m"),
        ("until 26 March", "1d18h30m"),
        ("for the rest of the day", "9h30m"),
        ("for half an hour", "30m"),
        ("for an hour and a half", "1h30m"),
        ("for a couple of days", "2d"),
        ("for 2 hours and 15 minutes", "2h15m"),
    ],
)
def test_a_time_is_read_in_the_zone_of_the_settings(words, duration):
    assert read(f"mute it {words}", **IN_THREAD) == f"mute shop/deployment/cart {duration}"


def test_in_the_small_hours_tomorrow_is_this_morning():
    assert read("mute cart until tomorrow", now=WEDNESDAY_AFTERNOON.replace(hour=2)) == "mute cart 6h30m"


def offers(text, **options):
    with pytest.raises(NotFollowed) as refusal:
        read(text, **options)
    return [read(offer.command, **options) for offer in refusal.value.offers]


def test_a_mute_without_a_time_asks_for_one():
    assert offers("snooze web in prod-eu until the fix is out") == [
        f"mute web {duration} @prod-eu" for duration in ("1h", "18h30m", "7d")
    ]


def test_a_part_of_a_name_stands_for_the_one_stuck_workload_that_has_it():
    stuck = {"stuck": ["eu-billing-api", "eu-billing-worker", "ledger-writer"]}
    assert read("why is ledger pending", **stuck) == "explain shop/ledger-writer"
    assert read("ledger -d", **stuck) == "explain shop/ledger-writer -d"
    assert read("what-if scale ledger 3", **stuck) == "what-if scale shop/ledger-writer 3"
    assert read("mute ledger 1h", **stuck) == "mute shop/ledger-writer 1h"
    assert read("unmute ledger", **stuck) == "unmute shop/ledger-writer"
    assert read("why is the billing worker stuck", **stuck) == "explain shop/eu-billing-worker"
    assert read("history ledger", **stuck) == "history ledger"
    assert read("why is ledger pending in data", **stuck) == "explain data/ledger"
    assert offers("why is billing stuck", **stuck) == [
        "explain shop/deployment/eu-billing-api",
        "explain shop/deployment/eu-billing-worker",
    ]


def test_a_size_without_a_name_is_of_the_only_stuck_workload():
    assert read("would 12Gi fit?", stuck=["cart"]) == "what-if resize shop/deployment/cart memory=12Gi"
    assert len(offers("would 12Gi fit?")) == 2


TABLE = """NAME                   READY   STATUS    RESTARTS   AGE
web                    1/1     Running   0          4d
cart-6d46d97c95-92xd2  0/1     Pending   0          9m"""


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (TABLE, "explain shop/cart"),
        (" ".join(TABLE.split()), "explain shop/cart"),
        (f"{TABLE}\ncheckout-0 0/1 Pending 0 1m", "explain shop"),
        (f"would 2Gi fit? ```{TABLE}```", "what-if resize shop/cart memory=2Gi"),
        (f"mute all 1h {TABLE}", "explain shop/cart"),
        ("Name:  web\nNamespace:  shop\nVolumes:\n  cart:\n" + "more words " * 500, "explain shop/web"),
    ],
)
def test_pasted_output_is_about_what_is_stuck_in_it(text, command):
    assert read(text) == command


def test_pasted_output_that_names_nothing_known_says_so():
    with pytest.raises(NotFollowed, match="names no workload"):
        read(TABLE, workloads=set(), stuck=["checkout"])
    with pytest.raises(NotFollowed, match="why-pending fit"):
        read("would this fit? ```apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web```")


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("im on it, mute for an hour", "ack shop/cart", "mute shop/deployment/cart 1h"),
        (
            "what changed and would 10Gi fit?",
            "explain shop/cart --show changes",
            "what-if resize shop/cart memory=10Gi",
        ),
        ("why is web stuck and how much quota is left in data", "explain web", "quota -n data"),
    ],
)
def test_of_two_things_the_first_is_done_and_the_second_is_offered(text, first, second):
    command = slash.parse(text, vocabulary(**IN_THREAD))
    assert (command.text, [offer.command for offer in command.also]) == (first, [second])


def test_an_english_word_is_a_name_unless_the_question_rests_on_it():
    named = {"workloads": {"registry", "quota"}, "stuck": ["karpenter", "ingress-nginx"]}
    assert read("karpenter won't start", **named) == "explain karpenter"
    assert read("ingress won't start", **named) == "explain shop/ingress-nginx"
    assert read("what changed for registry", **named) == "explain registry --show changes"
    assert read("how much quota do we have?", **named) == "quota"
    assert read("why is quota pending?", **named) == "explain quota"
