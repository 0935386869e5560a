"""Writes examples/queue/, the fictional help desk's tickets of the manual.

    python scripts/make_queue_example.py

Each ticket is put together from the invented phrases below. Some name a second problem, and some say too little to
tell, so no model can route them all.
"""

from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent.parent / "examples" / "queue"

# For each queue: what the ticket is about, and what is wrong with it.
PHRASES = {
    "billing": (
        "my invoice|the receipt|this month's bill|my subscription|the card payment|the direct debit|the VAT|my "
        "discount",
        "was charged twice|is too high|shows the wrong amount|was declined|has an extra fee|is overdue by mistake",
    ),
    "delivery": (
        "my parcel|the courier|the shipment|my order|the tracking page|the driver|the package|the pickup point",
        "never arrived|is a week late|went to the wrong address|is stuck at the depot|came while I was out|got lost",
    ),
    "login": (
        "my password|my account|the sign-in code|the reset link|my username|the authenticator|my PIN|my profile",
        "is locked|has expired|is not recognised|was hacked|is rejected every time|keeps logging me out",
    ),
    "returns": (
        "the jacket|the kettle|the lamp|my new chair|the blender|the gift|the rug|this pair of boots",
        "is too small|must go back|is cracked|needs exchanging|is the wrong colour|has a part missing",
    ),
    "technical": (
        "the app|the website|the search box|the checkout screen|the latest update|the basket|the photo upload|the chat",
        "crashes|freezes on my phone|gives error 500|is very slow|will not load|shows a blank page",
    ),
}
OPENINGS = ["", "", "Hi, ", "Hello, ", "Good morning, ", "Sorry to bother you but ", "Urgent: ", "Once again "]
CLOSINGS = ["", "", " Please help.", " Thanks.", " What can I do?", " Call me back.", " This is the second time."]
VAGUE_THINGS, VAGUE_FAULTS = ["it", "something", "the one from Monday"], ["is not right", "does not work", "went wrong"]


def tickets(random: np.random.Generator, rows: int) -> pl.DataFrame:
    def problem(queue: str) -> str:
        things, faults = (each.split("|") for each in PHRASES[queue])
        thing = random.choice(VAGUE_THINGS if random.random() < 0.12 else things)
        return f"{thing} {random.choice(VAGUE_FAULTS if random.random() < 0.25 else faults)}"

    def ticket(queue: str) -> str:
        problems = [problem(queue)] + [problem(random.choice(list(PHRASES)))] * (random.random() < 0.08)
        text = f"{random.choice(OPENINGS)}{' and '.join(random.permutation(problems))}.{random.choice(CLOSINGS)}"
        return text[0].upper() + text[1:]

    queues = random.choice(list(PHRASES), rows, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    return pl.DataFrame({"text": [ticket(queue) for queue in queues], "queue": queues})


def main() -> None:
    every = tickets(np.random.default_rng(0), 1_200).unique("text", maintain_order=True)
    FOLDER.mkdir(exist_ok=True)
    every[:50].write_csv(FOLDER / "first.csv")
    every[50:350].write_csv(FOLDER / "check.csv")
    every[350:1_000].write_csv(FOLDER / "answers.csv")
    every[350:1_000].drop("queue").write_csv(FOLDER / "inbox.csv")


if __name__ == "__main__":
    main()
