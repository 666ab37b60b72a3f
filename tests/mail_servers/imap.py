"""imap.py USER MESSAGE_ID SOURCE TARGET: move a mail, as a mail client does."""

import imaplib
import sys

if __name__ == "__main__":
    user, message_id, source, target = sys.argv[1:]
    with imaplib.IMAP4("127.0.0.1") as client:
        client.login(f'"{user}"', "secret")
        client.create(f'"{target}"')  # It may well exist.
        client.select(f'"{source}"')
        (uid,) = client.uid("SEARCH", "HEADER", "Message-ID", message_id)[1][0].split()
        status, reply = client.uid("MOVE", uid, f'"{target}"')
        assert status == "OK", reply
