import pytest
from imap_proxy import ImapProxy
from mail_samples import mail, taken
from mail_servers import Dovecot

from odf.core import OdfFrameworkException

pytestmark = pytest.mark.slow

PASSING = [
    "NO [ALERT] Too many simultaneous connections. (Failure)",
    "NO [UNAVAILABLE] The password database is down",
    "NO Server Unavailable. 15",
    "BAD Request is throttled. Suggested Backoff Time: 60000 milliseconds",
    "BAD User is authenticated but not connected.",
    "NO [OVERQUOTA] Account exceeded command or bandwidth limits.",
]


@pytest.fixture(scope="module")
def prefixed():
    with Dovecot("namespace inbox {\n inbox = yes\n prefix = INBOX.\n separator = .\n}") as server:
        yield server


@pytest.mark.parametrize("lacking", ["NOTHING", "NAMESPACE"])
@pytest.mark.parametrize(
    ("name", "path"), [("Done", "INBOX.Done"), ("INBOX.Done", "INBOX.Done"), ("2030/Paid", "INBOX.2030.Paid")]
)
def test_folders_are_found_under_the_servers_prefix(watch, prefixed, name, path, lacking):
    account = prefixed.new_account()
    account.receive(mail("a"), mail("b"), folder="INBOX.Bills")
    with ImapProxy(prefixed.plain_port) as proxy:
        proxy.lacks(lacking)
        assert taken(watch(imapFolder="Bills", imapMoveTo=name, **account.settings | proxy.settings)) == ["a", "b"]
    assert (account.subjects("ALL", "INBOX.Bills"), account.subjects("SEEN", path)) == ([], ["a", "b"])


@pytest.mark.parametrize(
    ("lacking", "marked", "left"),
    [(["MOVE"], 1, ["theirs"]), (["MOVE", "UIDPLUS"], 0, []), (["MOVE", "UIDPLUS"], 1, ["theirs", "a", "b"])],
)
def test_mail_is_moved_without_the_move_command_and_no_other_is_erased(watch, account, proxy, lacking, marked, left):
    proxy.lacks(*lacking)
    account.receive(*[mail("theirs")] * marked, flags=[rb"\Deleted"])
    account.receive(mail("a"), mail("b"))
    assert taken(watch(imapMoveTo="Done", **proxy.settings)) == ["a", "b"]
    assert (account.subjects("ALL"), account.subjects("UNDELETED")) == (left, [])
    assert account.subjects("SEEN", "Done") == ["a", "b"]


def test_a_move_that_is_refused_halfway_leaves_one_copy(watch, account, proxy):
    proxy.lacks("MOVE")
    proxy.refuses["EXPUNGE"] = "NO [INUSE] Mailbox is locked"
    account.receive(mail("a"))
    odf = watch(imapMoveTo="Done", **proxy.settings)
    assert taken(odf, wait=100) == []
    del proxy.refuses["EXPUNGE"]
    assert (taken(odf, wait=100), account.subjects("ALL"), account.subjects("ALL", "Done")) == (["a"], [], ["a"])


@pytest.mark.parametrize(
    ("moment", "command", "answer"),
    [
        *[("poll", " LOGIN ", answer) for answer in PASSING],
        *[("poll", command, PASSING[3]) for command in (" SELECT ", " SEARCH ", "BODY.PEEK")],
        ("take", "BODY.PEEK", PASSING[2]),
        ("acknowledge", " STORE ", PASSING[5]),
    ],
)
def test_a_passing_refusal_is_waited_out(watch, account, proxy, moment, command, answer):
    def refuse():
        proxy.refuses[command] = answer

    account.receive(mail("a"))
    odf = watch(refuse() if moment == "poll" else {moment: refuse}, errorHandlingModule="fail-fast", **proxy.settings)
    assert taken(odf, wait=70) == []
    proxy.refuses.clear()
    assert (taken(odf, wait=70), odf.errors(), account.subjects()) == (["a"], [], [])


@pytest.mark.parametrize(
    "answer",
    [
        "NO LOGIN failed.",
        "NO Wrong password, try again",
        "NO [AUTHENTICATIONFAILED] Too many",
        "NO Too many failed logins",
    ],
)
def test_a_wrong_password_is_tried_once(watch, proxy, answer):
    proxy.refuses[" LOGIN "] = answer
    with pytest.raises(OdfFrameworkException, match="refused the login"):
        watch(**proxy.settings).run_until_idle(wait=100)
    assert sum(b" LOGIN " in line for line in proxy.commands) == 1


def test_a_missing_folder_is_named_whatever_it_is_called(watch):
    with pytest.raises(OdfFrameworkException, match="has no folder 'Temporary'"):
        watch(imapFolder="Temporary").run_until_idle()


def test_a_mail_that_the_server_withholds_is_alerted_and_asked_for_again(watch, account, proxy):
    proxy.refuses[r"FETCH 1 \(BODY"] = "NO Some messages could not be FETCHed (Failure)"
    account.receive(mail("a"), mail("b"))
    odf = watch(**proxy.settings)
    assert taken(odf) == taken(odf) == ["b"]
    assert [event.kind for event in odf.events() if event.is_alert] == ["alert.mail_withheld"]
    with account.client() as client:
        client.add_flags([1], [rb"\Seen"])
    proxy.refuses.clear()
    assert taken(odf) == ["a", "b"]
