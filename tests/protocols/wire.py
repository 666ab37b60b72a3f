"""What mail servers send, written apart from the code that reads it."""

import re
import struct
from itertools import pairwise

from hypothesis import strategies as st

EVERY_FLAG = 0x1FFFFF
VERDICT_FIELD = re.compile(rb"(?im)^x-(?:spam|streamnb)-.*\n(?:[ \t].*\n)*")

cuts = st.lists(st.integers(0, 600), max_size=12)
damage = st.lists(
    st.tuples(st.integers(0, 400), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=4
)


def pieces(data, places):
    bounds = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [data[a:b] for a, b in pairwise(bounds) if a < b]


def damaged(data, changes):
    for place, length, new in changes:
        place %= len(data) + 1
        data = data[:place] + new + data[place + length :]
    return data


def spamd_request(verb, mail, *headers, version="1.5"):
    lines = [f"{verb} SPAMC/{version}", *headers, f"Content-length: {len(mail)}", "", ""]
    return "\r\n".join(lines).encode() + mail


def frame(command, data=b""):
    return struct.pack(">I", len(data) + 1) + command + data


def frames(data):
    found = []
    while len(data) >= 4 and len(data) >= (end := 4 + int.from_bytes(data[:4])):
        found.append((data[4:5], data[5:end]))
        data = data[end:]
    return found


def options(flags=EVERY_FLAG, actions=0x1FF, version=6):
    return frame(b"O", struct.pack(">III", version, actions, flags))


def split_mail(mail):
    """Return a mail's fields as (name, all after the colon), and its body."""
    mail = mail.replace(b"\r\n", b"\n")
    field, fields, at = re.compile(rb"([!-9;-~]+):(.*(?:\n[ \t].*)*)\n"), [], 0
    while found := field.match(mail, at):
        fields.append(found.groups())
        at = found.end()
    return fields, mail[at:].removeprefix(b"\n")


def milter_mail(mail, recipients=("someone@example.org",), keeps_space=True, mailer=b"virtual"):
    """Send a mail as Postfix does: headers folded with LF, and the body in chunks with CRLF."""
    fields, body = split_mail(mail)
    body = body.replace(b"\n", b"\r\n")
    sent = [frame(b"M", "<bürö@example.org>\0SMTPUTF8\0".encode())]
    for recipient in recipients:
        sent.append(frame(b"D", b"R{rcpt_mailer}\0%b\0" % mailer))
        sent.append(frame(b"R", f"<{recipient}>\0".encode()))
    for name, value in fields:
        value = value if keeps_space else value.removeprefix(b" ")
        sent.append(frame(b"L", b"%b\0%b\0" % (name, value)))
    sent += [frame(b"B", body[at : at + 65535]) for at in range(0, len(body), 65535)]
    return b"".join(sent) + frame(b"E")


def edited(mail, replies):
    """Return the mail after a milter's edits."""
    fields, body = split_mail(mail)
    for command, data in replies:
        if command == b"m":
            name, value, _ = data[4:].split(b"\0")
            assert not value
            places = [at for at, field in enumerate(fields) if field[0].lower() == name.lower()]
            del fields[places[int.from_bytes(data[:4]) - 1]]
        elif command == b"h":
            fields.append(tuple(data.split(b"\0")[:2]))
    return b"".join(b"%b:%b\n" % field for field in fields) + b"\n" + body
