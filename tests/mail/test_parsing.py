import quopri
import random
from base64 import b64encode
from email.header import Header
from urllib.parse import quote

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import pkcs7
from mail_samples import file, leaf, multipart, winmail
from odf_mail import identity, parse_mail

from odf.core import TaskError

HEAD = b"From: Ann <ann@example.test>\r\nSubject: Bill\r\n"
TEXT = b"Content-Type: text/plain\r\n\r\nSee the bill."
HTML = b"Content-Type: text/html\r\n\r\n<p>See the <b>bill</b>.</p>"
CONTENT = b"%PDF-1.4\n\xff\0\0"
PDF = file("bill.pdf", CONTENT)
PLAIN = multipart("mixed", TEXT, PDF, boundary="plain")
SIGNATURE = file("smime.p7s", b"0", "application/pkcs7-signature")


@pytest.fixture(scope="module")
def signer():
    made = trustme.CA(key_type=trustme.KeyType.RSA)
    key = serialization.load_pem_private_key(made.private_key_pem.bytes(), None)
    return x509.load_pem_x509_certificate(made.cert_pem.bytes()), key


def sealed(part, signer):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(part).add_signer(*signer, hashes.SHA256())
    content = builder.sign(serialization.Encoding.DER, [pkcs7.PKCS7Options.Binary])
    return file("smime.p7m", content, "application/pkcs7-mime; smime-type=signed-data")


def forwarded(part):
    return b"Content-Type: message/rfc822\r\n\r\nFrom: bob@example.test\r\n" + part


def files(raw):
    return [(one.name, one.content) for one in parse_mail(raw).attachments]


SHAPES = {
    "plain": PLAIN,
    "signed": multipart("signed", PLAIN, SIGNATURE),
    "Apple Mail": multipart("alternative", TEXT, multipart("mixed", HTML, PDF.replace(b"attachment", b"inline"))),
    "in both alternatives": multipart("alternative", PLAIN, multipart("mixed", HTML, PDF)),
    "in the first alternative": multipart("alternative", PLAIN, HTML),
    "HTML only": multipart("related", HTML, PDF),
    "resource fork": multipart("mixed", TEXT, multipart("appledouble", leaf("application/applefile", b"0"), PDF)),
    "forwarded": multipart("mixed", TEXT, forwarded(PDF)),
    "forwarded in base64": multipart("mixed", TEXT, leaf("message/rfc822", HEAD + PDF)),
    "forwarded as a file": multipart("mixed", TEXT, file("Fwd.EML", HEAD + PDF, "application/octet-stream")),
    "winmail.dat": multipart("mixed", TEXT, file("winmail.dat", winmail(("bill.pdf", CONTENT)), "application/ms-tnef")),
    "only a winmail.dat": leaf("application/ms-tnef", winmail(("bill.pdf", CONTENT), text="See the bill.") + b"\r\n"),
    "odd line in the head": b"no colon here\r\nX-\xe4: 1\r\n" + PLAIN.replace(b"Content-Type:", b"Content-Type :", 1),
    "odd line in a part": PLAIN.replace(b"Content-Disp", b"oops\r\nContent-Disp"),
    "unindented fold": PLAIN.replace(b"; ", b";\r\n"),
    "bare boundary": multipart("mixed", TEXT, PDF, boundary="----=_Part_1").replace(b'"----=_Part_1"', b"----=_Part_1"),
    "odd encoding": PLAIN.replace(b"base64", b'"BASE64"; x '),
    "padded blocks": PLAIN.replace(b64encode(CONTENT), b64encode(CONTENT[:4]) + b"\r\n" + b64encode(CONTENT[4:])),
    "Unix line ends": PLAIN.replace(b"\r\n", b"\n"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_text_and_the_file_are_found(shape):
    mail = parse_mail(HEAD + SHAPES[shape])
    assert (mail.sender, mail.subject, mail.text) == ("ann@example.test", "Bill", "See the bill.")
    assert files(HEAD + SHAPES[shape]) == [("bill.pdf", CONTENT)]


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename=Invoice 12.pdf", "Invoice 12.pdf"),
        ("filename=Invoice (1) [new].pdf; size=12", "Invoice (1) [new].pdf"),
        ('filename="a;b.pdf"', "a;b.pdf"),
        ("filename*0*=utf-8''Pr%C3; filename*1*=%BCfung.pdf", "Prüfung.pdf"),
        ("filename*=iso-8859-1'de'Pr%FCfung.pdf", "Prüfung.pdf"),
        ("filename=\"Prufung.pdf\"; filename*=utf-8''Pr%C3%BCfung.pdf", "Prufung.pdf"),
        ('filename="=?utf-8?b?UHLDvA==?=\r\n =?utf-8?q?fung.pdf?="', "Prüfung.pdf"),
        ('filename="Prüfung.pdf"', "Prüfung.pdf"),
        ('filename="../../bill\u202e.pdf"', ".._.._bill .pdf"),
        ('filename=".."', "attachment.pdf"),
        ("", "attachment.pdf"),
    ],
)
def test_a_mail_that_is_only_a_file_gives_its_whole_name(parameters, name):
    raw = HEAD + leaf("application/pdf", CONTENT, f"Content-Disposition: attachment; {parameters}")
    assert (files(raw), parse_mail(raw).text) == ([(name, CONTENT)], "")


@pytest.mark.parametrize(
    "header",
    [
        "ann@example.test (Ann <boss@example.test>)",
        "Müller, Ann <ann@example.test>",
        '"boss@example.test <boss@example.test>" <ann@example.test>',
        "=?utf-8?q?=3Cboss=40example.test=3E?= <ann@example.test>",
        "=?utf-8?q?Ann_=3Cann=40example.test=3E?=",
        "=?utf-8?q?A=0Ann?= [Sales]. <ann@example.test",
        "Sales: ann@example.test;",
    ],
)
def test_the_sender_is_the_address_and_never_the_name(header):
    mail = parse_mail(f"From: {header}\r\n\r\nHello".encode())
    assert mail.sender == "ann@example.test"
    assert str(mail["From"])


@pytest.mark.parametrize(
    ("charset", "content"),
    [
        ("iso-8859-1", b"5 \x80"),
        ("us-ascii", "5 €".encode()),
        ("x-unknown", "5 €".encode()),
        ("utf-16", "5 €".encode("utf-16")),
    ],
)
def test_text_is_read_as_mail_programs_read_it(charset, content):
    assert parse_mail(leaf(f"text/plain; charset={charset}", content)).text == "5 €"


def test_html_keeps_its_lines_and_marks_its_pictures():
    page = b"<style>p{}</style><div>Dear&nbsp;Ann,<br>hi</div><table><tr><td>Total:<td>12</table><img src='cid:logo'>"
    pictures = [leaf("image/png", b"0", f"Content-ID: <{name}>") for name in ("logo", "scan")]
    mail = parse_mail(multipart("related", leaf("text/html", page), *pictures))
    assert (mail.text, [one.embedded for one in mail.attachments]) == ("Dear Ann,\nhi\nTotal: 12", [True, False])


def test_html_with_thousands_of_open_tags_is_read_to_its_end():
    assert parse_mail(leaf("text/html", b"<font>a" * 5000 + b"<p>Total: 12")).text.endswith("\nTotal: 12")


def test_a_forwarded_mail_keeps_its_own_sender_and_text():
    mail = parse_mail(HEAD + multipart("mixed", leaf("text/plain", b"FYI"), forwarded(PLAIN)))
    assert [(one.sender, one.text) for one in (mail, *mail.forwarded)] == [
        ("ann@example.test", "FYI"),
        ("bob@example.test", "See the bill."),
    ]


def test_a_bounce_does_not_pass_off_the_returned_mails_files_as_its_own():
    raw = HEAD + multipart("report", TEXT, forwarded(PLAIN[:-30]))
    assert [name for name, _ in files(raw)] == ["attachment.eml"]


def test_what_cannot_be_read_whole_is_refused_by_name(signer):
    builder = pkcs7.PKCS7EnvelopeBuilder().set_data(PLAIN).add_recipient(signer[0])
    wrapped, deep = winmail(("bill.pdf", CONTENT)), PDF
    for level in range(150):
        deep = multipart("mixed", deep, boundary=f"level{level}x")
    for code, body in [
        ("MAIL_ENCRYPTED", builder.encrypt(serialization.Encoding.SMIME, [])),
        ("MAIL_ENCRYPTED", multipart("encrypted", TEXT, PDF)),
        ("MAIL_INCOMPLETE", PLAIN[:-20]),
        ("MAIL_INCOMPLETE", PDF.rstrip()[:-3]),
        ("MAIL_INCOMPLETE", leaf("application/ms-tnef", wrapped[:-9])),
        ("MAIL_INCOMPLETE", leaf("application/ms-tnef", wrapped.replace(b"%PDF", b"%PDG"))),
        ("MAIL_INCOMPLETE", file("smime.p7m", b"0\x80nonsense")),
        ("MAIL_INCOMPLETE", deep),
    ]:
        with pytest.raises(TaskError) as refusal:
            files(HEAD + body)
        assert (refusal.value.code, parse_mail(HEAD + body).subject) == (code, "Bill")


def any_part(chance, signer, depth=0):
    """A part, and the files in it."""
    if depth > 3 or chance.random() < 0.3:
        name = "".join(chance.choices("ab Üß請;()'%=1", k=chance.randint(1, 40))).strip() + "x.pdf"
        content = chance.randbytes(chance.randint(8, 300))
        named = chance.choice(
            [
                f'filename="{name}"',
                f"filename*=utf-8''{quote(name, '')}",
                f'filename="{Header(name, "utf-8").encode()}"',
            ]
        )
        part = leaf(
            "application/pdf", content, f"Content-Disposition: {chance.choice(['inline', 'attachment'])}; {named}"
        )
        return part, [(name, content)]
    parts = [any_part(chance, signer, depth + 1) for _ in range(chance.randint(1, 3))]
    inner = multipart(
        chance.choice(["mixed", "related", "alternative"]),
        TEXT,
        *[part for part, _ in parts],
        boundary=f"={chance.random()}=",
    )
    found = [one for _, some in parts for one in some]
    quoted = b"Content-Type: message/rfc822\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    wrappings = [
        lambda: inner,
        lambda: multipart("signed", inner, SIGNATURE, boundary=f"{chance.random()}s"),
        lambda: sealed(inner, signer),
        lambda: forwarded(inner),
        lambda: quoted + quopri.encodestring(HEAD + inner),
        lambda: file("mail.eml", HEAD + inner, "application/octet-stream"),
        lambda: leaf("application/ms-tnef", winmail(*found)),
        lambda: leaf("application/ms-tnef", winmail(("Fwd", winmail(*found)))),
    ]
    return chance.choice(wrappings)(), found


@pytest.mark.parametrize("seed", range(4))
def test_every_file_is_found_however_it_is_wrapped(seed, signer):
    chance = random.Random(seed)
    for _ in range(15):
        part, expected = any_part(chance, signer)
        assert files(HEAD + part) == expected


JUNK = [
    *(bytes([one]) for one in b"<>()[]\",;:@\\.=*' \t\0\xff\xc3"),
    b"=?",
    b"?=",
    b"=?x?b?!?=",
    b"=?utf-16?q?=00=D8?=",
    b"a",
]
NAMES = [
    b"From",
    b"To",
    b"Subject",
    b"Date",
    b"Message-ID",
    b"Received",
    b"MIME-Version",
    b"Content-Disposition",
    b"Content-ID",
]


@pytest.mark.parametrize("seed", range(4))
def test_no_odd_header_fails_a_mail_or_hides_its_file(seed):
    chance = random.Random(seed)
    for _ in range(150):
        names = chance.sample(NAMES, 4)
        lines = [
            name + chance.choice([b": ", b":", b" : ", b" "]) + b"".join(chance.choices(JUNK, k=8)) for name in names
        ]
        raw = b"\r\n".join([*lines, PLAIN])
        mail = parse_mail(raw)
        assert (mail.text, files(raw)) == ("See the bill.", [("bill.pdf", CONTENT)])
        assert len(mail.items()) >= 2 and identity.head_digest(mail)
        assert b"\0" not in (mail.sender + mail.subject).encode()


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_mail_gives_storable_values_or_a_named_error(seed, signer):
    chance = random.Random(seed)
    samples = [HEAD + part for part in [*SHAPES.values(), *(any_part(chance, signer, 3)[0] for _ in range(10))]]
    for _ in range(300):
        is_winmail = chance.random() < 0.2
        raw = bytearray(winmail(("a.pdf", CONTENT), text="Hello") if is_winmail else chance.choice(samples))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(raw))
            raw[at : at + chance.choice([0, 1, 1, 9])] = chance.choice([*JUNK, b"\r\n"])
        raw = leaf("application/ms-tnef", raw) if is_winmail else bytes(raw)
        assert identity.body_digest(raw)
        try:
            mail = parse_mail(raw)
            texts = [mail.text, *(one.name + one.charset + one.content_type for one in mail.attachments)]
        except TaskError as error:
            assert error.code == "MAIL_INCOMPLETE"
        else:
            assert b"\0" not in "".join(texts).encode()


def test_a_mail_that_is_cut_short_never_gives_a_part_of_its_files():
    raw = HEAD + multipart("mixed", TEXT, PDF, file("second.pdf", bytes(200)), boundary="cut")
    for end in range(raw.index(b"--cut"), len(raw) - 2):
        with pytest.raises(TaskError, match="cut short"):
            files(raw[:end])
