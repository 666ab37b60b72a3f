require ["vnd.dovecot.filter"];

# Only now is the mailbox's owner known, whose corrections and lists must hold. Mail that came with
# no verdict was sent by an authenticated user, and stays untagged.
if exists "X-Streamnb-Verdict" {
  filter "scan";
}
