"""Text from language models: `ingot.Generator`."""

from ingot.generate.generator import Generator
from ingot.generate.settings import Settings
from ingot.generate.speech import Transcript
from ingot.generate.streams import TextStream, TokenStream

__all__ = ["Generator", "Settings", "TextStream", "TokenStream", "Transcript"]
