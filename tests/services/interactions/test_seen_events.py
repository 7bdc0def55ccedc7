from bot.services.interactions.commands import Origin

ORIGIN = Origin("UASKER", "CALERTS")


def test_an_event_that_is_sent_again_is_taken_once_across_replicas_and_restarts(timeline):
    t = timeline()
    replicas = [t.services, t.replica(), t.services]
    for each in replicas:
        t.tick(each)
    assert [each.interactions.takes_event("Ev1", ORIGIN) for each in replicas] == [True, False, False]
    t.restart()
    t.tick()
    assert [t.services.interactions.takes_event(each, ORIGIN) for each in ("Ev1", "Ev2")] == [False, True]


def test_old_events_are_forgotten(sqlite_timeline):
    t = sqlite_timeline()
    t.tick()
    t.services.interactions.takes_event("Ev1", ORIGIN)
    t.run("90d", every="90d")
    t.run("1d", every="12h")
    t.services.interactions.takes_event("Ev2", ORIGIN)
    t.bot.retention.prune()
    assert t.sql("SELECT event_id FROM seen_events") == [("Ev2",)]


def test_without_the_database_a_replica_goes_by_its_own_memory(sqlite_timeline):
    t = sqlite_timeline()
    t.tick()
    t.sql("DROP TABLE seen_events")
    assert [t.services.interactions.takes_event("Ev1", ORIGIN) for _ in range(2)] == [True, False]
