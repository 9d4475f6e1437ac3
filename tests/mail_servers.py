"""Dovecot and aiosmtpd on loopback, with certificates from a private authority."""

import getpass
import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from uuid import uuid4

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient
from servers import Server, free_port, program, wait_for

PASSWORD = 'c0rrect "horse" \\ battery'
_CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
auth_failure_delay = 0
ssl_cert = <{home}/server.pem
ssl_key = <{home}/server.pem
passdb {{
  driver = passwd-file
  args = {home}/users/%n
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
{extra}
"""


class Authority:
    def __init__(self, folder):
        self._ca, self.file = trustme.CA(), folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.file)
        self.certificate = self._ca.issue_cert("127.0.0.1")

    def server_context(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.certificate.configure_cert(context)
        return context


class Dovecot(Server):
    def __init__(self, extra=""):
        super().__init__()
        self.extra = extra
        self.program, self.plain_port = program("dovecot", folders=["/usr/sbin"]), free_port()

    def install(self):
        import grp

        home = self.folder
        self.authority = Authority(home)
        self.authority.certificate.private_key_and_cert_chain_pem.write_to_path(home / "server.pem")
        root = os.getuid() == 0
        user, group = ("dovecot", "dovecot") if root else (getpass.getuser(), grp.getgrgid(os.getgid()).gr_name)
        home.chmod(0o755)
        for name in ("mail", "users"):
            (home / name).mkdir()
        shutil.chown(home / "mail", user, group)
        (home / "dovecot.conf").write_text(_CONFIG.format(**vars(self), home=home, user=user, group=group))

    def command(self):
        return [self.program, "-F", "-c", self.folder / "dovecot.conf"]

    def answers(self):
        with suppress(OSError):
            IMAPClient("127.0.0.1", self.plain_port, ssl=False).shutdown()
            return True

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.kick()
            super().stop(how)

    def kick(self):
        """Drop every connection."""
        doveadm = [program("doveadm"), "-c", self.folder / "dovecot.conf"]
        subprocess.run([*doveadm, "kick", "-f", "*"], capture_output=True)
        wait_for(lambda: b"imap" not in subprocess.run([*doveadm, "who"], capture_output=True).stdout)

    def new_account(self, password=PASSWORD):
        name = f"u{uuid4().hex[:8]}"
        (self.folder / "users" / name).write_text(f"{name}:{{PLAIN}}{password}\n", encoding="utf-8")
        return Account(self, name, password)


class Account:
    def __init__(self, server, user, password):
        self.server, self.user, self.password = server, user, password
        self.settings = {
            "imapHost": "127.0.0.1",
            "imapPort": server.port,
            "imapUser": user,
            "mailCaFile": str(server.authority.file),
        }

    @contextmanager
    def client(self, folder="INBOX"):
        with IMAPClient("127.0.0.1", self.server.plain_port, ssl=False) as client:
            client.plain_login(self.user, self.password)
            if not client.folder_exists(folder):
                client.create_folder(folder)
            client.select_folder(folder)
            yield client

    def receive(self, *mails, folder="INBOX", flags=()):
        with self.client(folder) as client:
            for mail in mails:
                client.append(folder, mail, flags)

    def subjects(self, criterion="UNSEEN", folder="INBOX"):
        with self.client(folder) as client:
            found = client.fetch(client.search(criterion), ["ENVELOPE"])
        return [found[uid][b"ENVELOPE"].subject.decode() for uid in sorted(found)]

    def renumber(self, folder):
        """Rebuild a folder in reverse, as a migration might: a new UIDVALIDITY, and old UIDs on other mails."""
        with self.client(folder) as client:
            before = client.folder_status(folder)[b"UIDVALIDITY"]
            mails = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"])
            client.select_folder("INBOX")
            client.delete_folder(folder)
            client.create_folder(folder)
            for _, mail in sorted(mails.items(), reverse=True):
                client.append(folder, mail[b"BODY[]"], [flag for flag in mail[b"FLAGS"] if flag != b"\\Recent"])
            assert client.folder_status(folder)[b"UIDVALIDITY"] != before


class SmtpServer:
    """`replies` go to the next mails. "250 Bye" hangs up afterwards; "drop" takes the mail and hangs up unanswered."""

    def __init__(self, folder, security="starttls", password=None, **options):
        self.envelopes, self.mails, self.replies, self.unknown, self._password = [], [], [], set(), password
        authority, port, self._controller = Authority(folder), free_port(), None
        self._options = {"hostname": "127.0.0.1", "port": port, "server_hostname": "localhost", **options}
        if security != "none":
            self._options["ssl_context" if security == "tls" else "tls_context"] = authority.server_context()
        self.settings = {
            "smtpHost": "127.0.0.1",
            "smtpPort": port,
            "smtpSecurity": security,
            "mailCaFile": str(authority.file),
            "mailFrom": "Bot <bot@example.test>",
        }
        if password:
            self._options |= {"authenticator": self._authenticate, "auth_required": True}
            self.settings["smtpUser"] = "bot"

    def start(self):
        self._controller = Controller(self, **self._options)
        self._controller.start()
        return self

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def _authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"bot", self._password.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        reply, envelope.peer = self.replies.pop(0) if self.replies else "250 OK", session.peer
        envelope.greeting = session.host_name
        if reply == "250 Bye":
            server.loop.call_soon(server.transport.close)
        if reply.startswith(("250", "drop")):
            self.envelopes.append(envelope)
            self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        if reply == "drop":
            server.transport.abort()
        return reply
