"""What steps log and print: masked on its way to the terminal, and kept for the record's story."""

from odf.output.capture import Capture
from odf.output.streams import untapped

__all__ = ["Capture", "untapped"]
