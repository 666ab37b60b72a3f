"""Mail that was forwarded as attachments."""

from streamnb.features.mime import MAIL_TYPES, RAW, leaves, whole_mail
from streamnb.values.errors import InvalidDocument


def attached_mails(report: bytes) -> list[bytes]:
    """Return each mail attached to a report. Their own attachments stay in them."""
    parts = list(leaves(whole_mail(report)))
    if any(part.type == RAW for part in parts):
        raise InvalidDocument("The report's MIME is damaged. Have it sent again.")
    # Webmail often sends a saved mail as application/octet-stream.
    mails = [
        part.content()
        for part in parts
        if part.type in MAIL_TYPES or part.name().lower().endswith(b".eml")
    ]
    if not (mails := [mail for mail in mails if mail.strip()]):
        raise InvalidDocument("No mail is attached. Forward it as an attachment, not inline.")
    return mails
