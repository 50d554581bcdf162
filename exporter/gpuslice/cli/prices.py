"""`--price PRODUCT=PER_HOUR`."""

import re
from typing import Annotated

import typer

from gpuslice.model.errors import UsageError


def _price(text: str) -> str:
    product, _, amount = text.rpartition("=")
    if not product.strip() or not re.fullmatch(r"\d{1,9}(\.\d{0,12})?|\.\d{1,12}", amount.strip(), re.ASCII):
        raise typer.BadParameter(
            f"{text!r} is not PRODUCT=PER_HOUR; write it like NVIDIA-L4=0.80, with a decimal point and no currency"
        )
    return text


Price = Annotated[
    list[str] | None,
    typer.Option(
        parser=_price,
        metavar="PRODUCT=PER_HOUR",
        help="What one card costs for an hour. The product is spelled as in node_resource_info. Repeatable.",
    ),
]


def prices_of(flags: list[str] | None) -> dict[str, float]:
    prices: dict[str, float] = {}
    for flag in flags or ():
        product, _, amount = (part.strip() for part in flag.rpartition("="))
        if prices.setdefault(product, float(amount)) != float(amount):
            raise UsageError(f"--price gives {product} two prices; remove one")
    return prices
