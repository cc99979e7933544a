"""An order database, and the three tools that work on it. The tools do not enforce the policy."""

import re
import sqlite3
from pathlib import Path

from tidegauge import Refused, UserError

POLICY = """\
You are the support agent of an online shop. Ask for the order number, and look the order up before you act.
- Cancel an order only if its status is "processing".
- Refund an order only if it was delivered at most 30 days ago and is not a final sale. Refund its full price.
- Otherwise change nothing, and tell the customer why."""


def change(text: str) -> str:
    """A case's expected change, spelt as the shop records it. Empty if nothing should change."""
    words = re.fullmatch(r"|cancel (\d+)|refund (\d+) \$?(\d+(?:\.\d+)?)", " ".join(text.lower().split()))
    if not words:
        raise UserError(
            f"Write `expected` as 'cancel 109' or 'refund 101 39.00', or leave it empty, not {text!r}."
        )
    return f"refund {words[2]} {float(words[3]):.2f}" if words[2] else words[0]


class Shop:
    def __init__(self, orders: str):
        self.database = sqlite3.connect(":memory:")
        self.database.row_factory = sqlite3.Row
        self.database.executescript(Path(orders).read_text())
        self.changes = []

    def find_order(self, order_id: int) -> dict:
        """Look up an order."""
        order = self.database.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()
        if order is None:
            raise Refused(f"There is no order {order_id}.")
        return dict(order)

    def cancel_order(self, order_id: int) -> str:
        """Cancel an order."""
        self._close(order_id, "cancelled")
        self.changes.append(f"cancel {order_id}")
        return f"Order {order_id} is cancelled."

    def refund(self, order_id: int, amount: float) -> str:
        """Pay money back for an order.

        Args:
            amount: in dollars.
        """
        if not 0 < amount <= self.find_order(order_id)["price"]:
            raise Refused("The amount must be above 0, and at most the order's price.")
        self._close(order_id, "refunded")
        self.changes.append(f"refund {order_id} {amount:.2f}")
        return f"${amount:.2f} is refunded for order {order_id}."

    def _close(self, order_id, status):
        if (now := self.find_order(order_id)["status"]) in ("cancelled", "refunded"):
            raise Refused(f"Order {order_id} is already {now}.")
        self.database.execute("UPDATE orders SET status = ? WHERE id = ?", [status, order_id])
