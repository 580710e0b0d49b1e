"""Several people on one board."""

import itertools
import json
import re

import pytest
from system.boards import BRIEF, MEASURED

from edge.runtimes import RUNTIMES

MODEL = "/var/lib/edge/models/tiny.onnx"
RUN = f"edge run {MODEL} {BRIEF}"


@pytest.fixture
def board(new_board, tiny):
    board = new_board()
    board.install("--user alice --user bob --nightly 02:30")
    board.write(MODEL, tiny, "alice")
    board.write("/etc/edge/suites/nightly.yaml", "{targets: [models], rounds: 2, seconds: 0.1}")
    return board


def nightly(board, wrapper=""):
    """The cron entry's own command, as its user and in cron's bare environment."""
    *_, user, command = board("tail -n1 /etc/cron.d/edge").split(maxsplit=6)
    shell = f"cd ~{user} && exec runuser -u {user} -- env -i HOME=$PWD PATH=/usr/bin:/bin sh"
    return board.run(f"{wrapper} sh -c '{shell}'", input=command, code=None)


def test_ten_runs_started_at_once_by_two_users_take_turns(board):
    users = ["alice", "bob"] * 5
    # The strictest umask: the first to arrive makes the store for everybody.
    runs = [board.start(f"umask 077; {RUN} --json", user) for user in users]
    outputs = [run.communicate(timeout=900) for run in runs]
    assert all(run.returncode in MEASURED for run in runs), [error for _, error in outputs]

    documents = [json.loads(stdout) for stdout, _ in outputs]
    spans = sorted(
        (windows[0]["start_s"], windows[-1]["end_s"])
        for windows in (document["raw"]["windows"] for document in documents)
    )
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))
    for user in ("alice", "bob"):
        stored = {run["id"]: run["status"] for run in board.json("edge history", user)}
        assert stored == {document["id"]: "complete" for document in documents}


def test_a_user_outside_the_group_gets_the_fix_and_no_store_of_their_own(board):
    board("useradd --create-home carol")
    assert "usermod -aG edge" in board.run(f"edge run {BRIEF}", "carol", code=1).stderr
    assert "closed to this user" in board.run(RUN, "carol", code=2).stderr
    assert board("find /home/carol -name '*.sqlite' -o -name '*.lock'") == ""


def test_a_member_can_write_only_the_groups_own_files(board):
    nightly(board)

    def writable():
        find = "find / /run -xdev -writable -not -type l"
        return set(board(find, user="bob", code=None).splitlines())

    as_member = writable()
    board("gpasswd --delete bob edge")
    gained = as_member - writable()
    assert "/var/lib/edge/edge.sqlite" in gained
    assert [path for path in gained if not re.match(r"/(var/lib|run)/edge(/|$)", path)] == []


@pytest.mark.parametrize(
    "name",
    [
        "/run/edge/bench.lock",
        "/run/edge/live.json",
        "/var/lib/edge/edge.sqlite",
        "/var/lib/edge/metrics",
        "/var/lib/edge/reports",
    ],
)
def test_a_members_link_leads_nobody_to_another_users_files(board, name):
    board("mkdir -m700 private && touch private/file private/edge_runs.prom", user="alice")
    target = "/home/alice/private" + ("/file" if "." in name else "")
    board(f"mv {name} {name}.aside; ln -s {target} {name}", user="bob")
    look = "find /home/alice/private -printf '%p %s %m %u %g\\n'"
    before = board(look)

    board.run(f"{RUN} --check", "alice", code=(0, 1, 4))
    board.install(code=None)
    board.install("--uninstall", code=None)
    assert board(look) == before


def test_a_whole_nightly_opens_no_network_connection(board):
    board.install("--openvino")
    assert "Nothing to change." in board.install().stdout  # it is kept without the flag
    suite = "{targets: [models, starter], runtime: all, rounds: 1, seconds: 0.1}"
    board.write("/etc/edge/suites/nightly.yaml", suite)
    result = nightly(board, "strace -f -o /trace -e trace=%network,execve")
    assert board.json("edge history")[0]["check"], result.stderr
    trace = board("cat /trace")
    rows = json.loads(board("edge report --format json"))["results"]
    assert {row["runtime"] for row in rows if row["images"]} == set(RUNTIMES)
    assert "edge.bench.worker" in trace
    assert set(re.findall(r"socket(?:pair)?\((\w+)", trace)) <= {"AF_UNIX", "AF_NETLINK"}
