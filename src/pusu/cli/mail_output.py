"""Printing the results of `pusu mail`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from pusu.base.formatting import printable, shortened

if TYPE_CHECKING:
    from pusu.display.blocks import Block


def print_blocks(blocks: Iterable["Block"]) -> None:
    from pusu.display.terminal import as_text

    click.echo(as_text(blocks))


def described(sender: str, subject: str) -> str:
    return printable(f"{shortened(sender, 60)}: {shortened(subject, 60)}")
