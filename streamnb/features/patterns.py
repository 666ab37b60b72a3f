"""Users' regular expressions. RE2 runs them in time linear in the text, so none can hang us."""

from typing import Any

import re2

from streamnb.values.errors import InvalidSettings

# RE2's time is also linear in the compiled pattern's size, which repeats like `.{1000}` blow up.
_MOST_INSTRUCTIONS = 5000


def compile_pattern(pattern: str, ignore_case: bool = False) -> Any:
    """Return a pattern that searches UTF-8 bytes."""
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise InvalidSettings(
            f"Bad pattern {pattern!r:.80}: {cause:.80}. RE2 has no look-around or back-references."
        ) from None
    if compiled.programsize > _MOST_INSTRUCTIONS:
        raise InvalidSettings(f"The pattern {pattern!r:.80} is too complex. Use smaller repeats.")
    return compiled
