"""A solution's view in a notebook."""

from html import escape
from typing import Any

import pandas as pd

_ROWS = 6


def html(title: str, summary: dict[str, Any], users: pd.DataFrame, items: pd.DataFrame) -> str:
    """The headline figures above both ends of the two tables. Ids are escaped."""
    figures = {
        "status": summary["status"],
        f"objective ({summary['sense']})": f"{summary['objective']:,.10g}",
        "bound": f"{summary['bound']:,.10g}",
        "gap": f"{summary['gap']:.1e}",
        "violation": f"{summary['violation']:.1e}",
        "seconds": f"{summary['seconds']:.3g}",
    }
    tables = "".join(
        f"<div>{table.to_html(max_rows=_ROWS, float_format='{:,.6g}'.format, border=0)}</div>"
        for table in (users, items)
    )
    return (
        f"<div><strong>{escape(title)}</strong>"
        f"{pd.DataFrame([figures]).to_html(index=False, border=0)}"
        f'<div style="display: flex; flex-wrap: wrap; gap: 2em">{tables}</div></div>'
    )
