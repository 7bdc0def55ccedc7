from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.commands import slash
from bot.commands.vocabulary import Names, Place, Vocabulary
from bot.model.errors import UsageError
from bot.model.workloads import Workload

NAMESPACES = {"shop", "data", "it", "default"}
WORKLOADS = {"checkout", "cart", "etl", "status", "room", "api", "payment-api", "scheduler", "web"}
STUCK = ("checkout", "cart")
PLACES = {
    "w-1": Place("w-1", "kubernetes.io/hostname=w-1"),
    "w-2": Place("w-2", "kubernetes.io/hostname=w-2"),
    "general": Place("pool=general", "nodegroup=general"),
    "eu-1a": Place("zone=eu-1a", "topology.kubernetes.io/zone=eu-1a"),
}
WEDNESDAY_AFTERNOON = datetime(2027, 3, 24, 14, 30, tzinfo=ZoneInfo("Europe/Berlin"))  # the clocks change on Sunday


def in_shop(name):
    return Workload("shop", "Deployment", name)


IN_THREAD = {"thread": [in_shop("cart")]}


def vocabulary(workloads=WORKLOADS - {"status", "room"}, stuck=STUCK, now=WEDNESDAY_AFTERNOON, **more):
    def names_among(words):
        named = {name: [in_shop(name)] for name in {*workloads, *stuck} & words}
        places = {word: place for word, place in PLACES.items() if word in words}
        return Names(NAMESPACES & words, named, places, [in_shop(name) for name in stuck])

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
        ("mute checkout for 1.5 hours", "mute checkout 1.5h"),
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
        ("what was stuck yesterday", "history"),
        ("are we out of gpus", "capacity"),
        ("were any pods evicted for memory in the last 3 days", "disruptions --since 3d"),
        ("any evictions this week?", "disruptions --since 1w"),
        ("history status", "history status"),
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


@pytest.mark.parametrize("sentence", ["why did you mute checkout for 2h", "do not mute checkout 2h"])
def test_only_a_sentence_that_opens_with_mute_mutes(sentence):
    assert read(sentence) == "explain checkout"


def test_the_answer_says_how_it_was_read_and_what_it_passed_over():
    [note] = slash.parse("why are checkout and cart stuck", vocabulary()).notes
    assert note == 'Read as "explain checkout". A command takes one name, so ask again about cart.'
    assert slash.parse("what is stuck?", vocabulary()).notes == []


def test_in_a_thread_it_means_the_alert():
    in_thread = {"in_thread": True, "subject": "shop/deployment/cart"}
    assert read("mute it for an hour", **in_thread) == "mute shop/deployment/cart 1h"
    assert read("mute all of this for 1h", **in_thread) == "mute shop/deployment/cart 1h"
    assert read("mute 1h -n data", **in_thread) == "mute 1h -n data"
    assert read("why is billing pending?", **in_thread) == "explain billing"
    for question in ("any idea what kubernetes wants?", "how do I fix this? please help", "anything to do about it?"):
        command = slash.parse(question, vocabulary(**in_thread))
        assert (command.text, command.means_everything) == ("explain", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thanks, that fixed it!", "Ask me"),
        ("mute all for 1h except checkout", "takes no exceptions"),
        ("what is the weather like in Paris", "I found no namespace, workload or pod"),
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
