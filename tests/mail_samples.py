"""Mails for tests, written out as senders' programs write them."""

import struct
from base64 import encodebytes
from uuid import uuid4


def mail(subject, body="Hello", message_id=True):
    identity = f"Message-ID: <{subject if message_id is True else message_id}@example.test>\r\n" if message_id else ""
    return f"From: a@example.test\r\nSubject: {subject}\r\n{identity}\r\n{body}\r\n".encode()


def taken(odf, wait=0, field="subject"):
    odf.run_until_idle(wait=wait)
    return sorted(record.variables[field] for record in odf.records(state="completed"))


def multipart(kind, *parts, boundary=None):
    line = (boundary or f"=_{uuid4().hex}").encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (line, part) for part in parts)
    return b'Content-Type: multipart/%s; boundary="%s"\r\n\r\n%s--%s--\r\n' % (kind.encode(), line, body, line)


def leaf(kind, content, *headers):
    head = "\r\n".join([f"Content-Type: {kind}", *headers, "Content-Transfer-Encoding: base64"])
    return head.encode(errors="surrogateescape") + b"\r\n\r\n" + encodebytes(content).replace(b"\n", b"\r\n")


def file(name, content, kind="application/pdf"):
    return leaf(kind, content, f'Content-Disposition: attachment; filename="{name}"')


def winmail(*files, text=""):
    """Each file is a name and its content. A content that is a winmail.dat is held as a forwarded mail."""

    def attribute(level, name, value):
        return struct.pack("<BHHI", level, name, 6, len(value)) + value + struct.pack("<H", sum(value) % 65536)

    def properties(*values):
        packed = [struct.pack("<HHII", *key, 1, len(value)) + value + bytes(-len(value) % 4) for key, value in values]
        return struct.pack("<I", len(packed)) + b"".join(packed)

    start = bytes.fromhex("789f3e220100")
    parts = [start, attribute(1, 0x9007, struct.pack("<II", 1252, 0))]
    parts.append(attribute(1, 0x9003, properties(((0x1F, 0x1000), f"{text}\0".encode("utf-16-le")))))
    for name, content in files:
        about = [((0x1F, 0x3707), f"{name}\0".encode("utf-16-le"))]
        parts += [attribute(2, 0x9002, bytes(14)), attribute(2, 0x8010, b"SHORT~1.DAT\0")]
        if content.startswith(start):
            about.append(((0x0D, 0x3701), bytes(16) + content))
        else:
            parts.append(attribute(2, 0x800F, content))
        parts.append(attribute(2, 0x9005, properties(*about)))
    return b"".join(parts)
