"""An entry of a model's sender lists."""

from typing import Literal

import msgspec

Listing = Literal["allow", "block"]


class ListedSender(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """A sender whose mail is ham, or spam, whatever it says.

    Attributes:
        sender: An address, or a domain with its subdomains.
        user: Whose list it is on; None for the site's.
        unauthenticated: Allow it on the word of `From` alone, which anyone can forge.
    """

    sender: str
    list: Listing
    user: str | None = None
    unauthenticated: bool = False
