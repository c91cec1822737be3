"""What an audit tells: on the terminal, in files, and by its exit status."""

from .files import check_report_path, write_report
from .ignore import compile_ignore, without_ignored
from .model import Report, Status, build_report

__all__ = ["Report", "Status", "build_report", "check_report_path", "compile_ignore", "without_ignored", "write_report"]
