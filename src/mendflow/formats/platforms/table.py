"""The platforms that workflows come from and go back to."""

from mendflow.formats.dify import DIFY
from mendflow.formats.platforms.conversion import Platform

PLATFORMS: list[Platform] = [DIFY]
