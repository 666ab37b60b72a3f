"""Old mail's words in today's dress: 10 KB of headers, and 30 KB of text and table layout."""

import base64
import quopri
import random
import re
from collections.abc import Sequence
from itertools import batched, cycle, islice
from pathlib import Path

from benchmarks.corpora import Mail

_WORDS, _WORDS_A_ROW, _HOPS = 360, 15, 5
_WORD = re.compile(rb"\b[A-Za-z]{2,14}\b")
_HOP = """\
Received: from mta{hop}.{host} (mta{hop}.{host} [192.0.2.{hop}])
\tby mx{hop}.example.org (Postfix) with ESMTPS id {short}
\tfor <someone@example.org>; Mon, 4 Jan 2027 09:00:0{hop} +0000 (UTC)
ARC-Seal: i={hop}; a=rsa-sha256; d={host}; s=arc; cv=pass;\n\tb={seal}
ARC-Message-Signature: i={hop}; a=rsa-sha256; c=relaxed/relaxed; d={host}; s=arc;
\th=from:to:subject:date:message-id:mime-version;\n\tb={signature}
ARC-Authentication-Results: i={hop}; mx{hop}.example.org; dkim=pass header.d={host};
\tspf=pass smtp.mailfrom=bounce@{host}; dmarc=pass header.from={host}
X-Antispam-Message-Info: {seal}{signature}
"""
_HEADER = """\
{hops}From: News <news@{host}>
To: someone@example.org
Subject: =?UTF-8?B?{subject}?=
Date: Mon, 4 Jan 2027 09:00:00 +0000
Message-ID: <{short}@{host}>
List-Unsubscribe: <https://{host}/leave/{short}>
MIME-Version: 1.0
Content-Type: multipart/alternative; boundary="{short}"
"""
_PART = """
--{short}
Content-Type: text/{kind}; charset=UTF-8
Content-Transfer-Encoding: quoted-printable

{body}"""
_PAGE = """<!DOCTYPE html><html><head><meta charset="utf-8"><style>
body {{ margin: 0; padding: 0 }} table {{ border-collapse: collapse }} .row a {{ color: #1a73e8 }}
@media (max-width: 600px) {{ .row {{ width: 100% !important }} .cell {{ padding: 8px }} }}
</style></head><body style="background-color:#f4f4f4">{rows}</body></html>"""
_ROW = """
<table role="presentation" class="row" width="600" cellpadding="0" cellspacing="0" border="0"
 align="center" style="max-width:600px;background-color:#ffffff;mso-table-lspace:0pt"><tbody><tr>
<td class="cell" width="120" valign="top" style="padding:12px 0 12px 24px"><img alt="" width="96"
 src="https://img.{host}/{short}.png" style="display:block;border:0;height:auto"></td>
<td class="cell" align="left" style="padding:12px 24px;font-family:Helvetica,Arial,sans-serif;
font-size:16px;line-height:24px;color:#333333"><p style="margin:0 0 12px 0">{text}&nbsp;…</p>
<a href="https://click.{host}/c/{link}" target="_blank" style="display:inline-block;
padding:8px 16px;border-radius:4px;text-decoration:none;font-weight:bold">Read on</a>
</td></tr></tbody></table>"""


def modernized(mails: Sequence[Mail], folder: Path) -> list[Mail]:
    """Write a new mail into the folder for each of these, with the first words of its body."""
    chance, written = random.Random(0), []
    for number, mail in enumerate(mails):
        words = _WORD.findall(mail.content.partition(b"\n\n")[2]) or [b"empty"]
        content = _mail(chance, [word.decode() for word in islice(cycle(words), _WORDS)])
        (path := folder / f"{number}.eml").write_bytes(content)
        written.append(Mail(mail.label, path, content))
    return written


def _mail(chance: random.Random, words: list[str]) -> bytes:
    def noise(size: int) -> str:
        return base64.encodebytes(chance.randbytes(size)).decode().strip().replace("\n", "\n\t")

    def token(size: int) -> str:
        return chance.randbytes(size).hex()

    host, short = f"sender{chance.randrange(200)}.example", token(10)
    hops = "".join(
        _HOP.format(hop=hop, host=host, short=token(5), seal=noise(256), signature=noise(256))
        for hop in range(_HOPS, 0, -1)
    )
    subject = base64.b64encode(" ".join(words[:5]).encode()).decode()
    texts = [" ".join(row) for row in batched(words, _WORDS_A_ROW, strict=True)]
    rows = "".join(_ROW.format(host=host, short=token(8), link=token(48), text=t) for t in texts)
    mail = _HEADER.format(hops=hops, host=host, subject=subject, short=short)
    for kind, text in (("plain", "\n\n".join(texts)), ("html", _PAGE.format(rows=rows))):
        mail += _PART.format(
            short=short, kind=kind, body=quopri.encodestring(text.encode()).decode()
        )
    return f"{mail}\n--{short}--\n".replace("\n", "\r\n").encode()
