"""The built-in page: served at `/`, or written as one file."""

from monitor.outputs.page.document import report_html
from monitor.outputs.page.server import routes

__all__ = ["report_html", "routes"]
