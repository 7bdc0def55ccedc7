from tests.support.objects import node, pod


def test_a_message_cannot_forge_a_line(cli):
    stuck = pod("api", "9", said="no room\r\nOK 1 pods scheduled\x1b[2J")
    ran = cli("check", "-v", [node("w1"), stuck])
    assert ran.out.splitlines()[1:] == [r"  no room OK 1 pods scheduled\x1b[2J", "ALERT 1 pending"]
