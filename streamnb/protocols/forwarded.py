"""Mail that was forwarded as attachments."""

from fast_mail_parser import ParseError, parse_email

from streamnb.values.errors import InvalidDocument

_MAIL_TYPES = ("message/rfc822", "message/global")


def attached_mails(report: bytes) -> list[bytes]:
    """Return each mail attached to a report, byte for byte. Their own attachments stay in them."""
    if report.startswith(b"From "):
        report = report.partition(b"\n")[2]
    try:
        mails = [
            part.content
            for part in parse_email(report, mode="lazy").attachments
            # Webmail often sends a saved mail as application/octet-stream.
            if part.mimetype in _MAIL_TYPES or part.filename.lower().endswith(".eml")
        ]
    except ParseError:
        raise InvalidDocument("The report's MIME is damaged. Have it sent again.") from None
    if not (mails := [mail for mail in mails if mail.strip()]):
        raise InvalidDocument("No mail is attached. Forward it as an attachment, not inline.")
    return mails
