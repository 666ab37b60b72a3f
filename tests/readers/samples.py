FROM = b"From ann@example.com Mon Jan  1 10:00:00 2024\n"


def mail(number, body="Hello."):
    return f"From: ann@example.com\nSubject: Number {number}\n\n{body}\n".encode()


def mbox(*mails, separator=FROM):
    return b"".join(separator + data + b"\n" for data in mails)


def rows(items):
    """Documents as (label, content), and errors as their message."""
    return [
        str(item) if isinstance(item, Exception) else (item.labels and item.labels[0], item.content)
        for item in items
    ]


def contents(items):
    return [item.content for item in items]


def origins(items):
    return [item.origin for item in items]
