"""The wall clock jumps a month ahead, and comes back."""

from datetime import timedelta

import pytest

from bot.chat import ChatError, ErrorClass
from bot.model.kinds import Availability

MONTH = timedelta(days=30)


def same_process(story):
    pass


def killed(story):
    story.restart()


def stopped(story):
    story.bot.database.release()
    story.restart()


def jump(story, by):
    story.now += by
    story.remove(*story.stick("passing"))  # a real cluster never stands still


@pytest.fixture
def story(timeline):
    made = timeline(digest_at="13:00", remind_every="4h", retention="7d", mention="SPLATFORM")
    made.web = made.stick("web")
    made.run("6m", every="3m")
    return made


def after_return(story, since):
    return [post for post in story.chat.all if since <= post.at < since + MONTH / 2]


@pytest.mark.parametrize("process", [same_process, killed, stopped])
def test_alerts_edits_reminders_and_digests_go_on(story, process):
    [alert] = story.posts("shop/web")
    jump(story, MONTH)
    story.stick("during")
    story.run("10m", every="5m")
    process(story)
    jump(story, -MONTH)
    back = story.now

    story.stick("after")
    story.stick("web", numbers=[1])
    story.run("20s", every="10s")
    assert "Nothing is stuck just now" not in story.posts("shop/during")[0].text
    story.run("6m", every="3m")
    assert len(story.posts("shop/after")) == 1
    assert "2 Pending" in alert.text

    story.run("1d", every="4h")
    posts = after_return(story, back)
    assert len([post for post in posts if "digest" in post.title]) == 1
    assert len([post for post in posts if post.thread == alert.ts and "still stuck" in post.title]) >= 5
    story.start(*story.web, *story.stick("web", numbers=[1]))
    story.run("5m")
    assert "Resolved: shop/web, after 1 d" in alert.title


def test_each_day_gets_its_one_digest(story):
    story.run("1d", every="12h")
    jump(story, MONTH)
    story.run("1m")
    jump(story, -MONTH)
    story.chat.all[:] = [post for post in story.chat.all if "digest" not in post.title]
    story.run("1m")
    assert story.posts("digest") == []
    story.run("32d", every="1d")
    assert len(story.posts("digest")) == 32


@pytest.mark.parametrize("error_class", [ErrorClass.RATE_LIMIT, ErrorClass.AWAY])
def test_a_pause_that_began_meanwhile_ends(story, error_class):
    jump(story, MONTH)
    story.chat.faults = [ChatError(error_class, "later", retry_after=30)] * 3
    story.tick()
    jump(story, -MONTH)
    story.chat.faults.clear()
    story.run("1m")
    assert story.sql("select count(*) from outbox where wanted > delivered") == [(0,)]


@pytest.mark.parametrize("process", [same_process, stopped])
def test_history_and_mutes_outlast_it(story, process):
    story.start(*story.web)
    story.run("5m")
    story.ask("mute shop 2d")
    jump(story, MONTH)
    process(story)
    story.tick()
    story.bot.retention.prune()
    story.stick("api")
    story.ask("mute shop/api 1h")
    jump(story, -MONTH)
    story.tick()
    assert "shop/web" in story.ask("history")
    with story.bot.database.reading() as records:
        hours = {mute.name: round((mute.until - story.now) / timedelta(hours=1)) for mute in records.mutes(story.now)}
    assert hours == {"": 48, "api": 1}


def test_a_clock_that_stays_ahead_prunes_after_a_day(story):
    story.start(*story.web)
    story.run("5m")
    jump(story, MONTH)
    story.run("1d", every="12h")
    story.bot.retention.prune()
    assert "No incident" in story.ask("history")


def test_what_a_scan_under_way_writes_is_redated_too(story):
    jump(story, MONTH)
    story.tick()
    view, began = story.bot.cluster.current(), story.now + timedelta(hours=5)
    jump(story, -MONTH)
    story.bot.keep_lease()
    story.bot.scanner._record(story.bot.scanner._observe(view, began))
    story.bot.keep_lease()
    with story.bot.database.reading() as records:
        assert [incident.reminded_at <= story.now for incident in records.incidents.active()] == [True]


def test_a_replica_does_not_take_the_lease_from_a_live_leader_whose_clock_is_ahead(story):
    other = story.replica().first.database
    for _ in range(10):
        story.now += timedelta(seconds=3)
        assert story.bot.database.renew(story.now + MONTH, reaches_cluster=True)
        assert not other.renew(story.now, reaches_cluster=True)
    assert other.renew(story.now + timedelta(seconds=15), reaches_cluster=True)


def test_a_process_that_died_meanwhile_keeps_no_other_from_telling_that_the_cluster_is_away(story):
    jump(story, MONTH)
    story.tick()
    jump(story, -MONTH)
    story.restart()
    story.set_availability(Availability.STALE)
    story.run("6m")
    assert len(story.posts("Cannot see the cluster")) == 1
