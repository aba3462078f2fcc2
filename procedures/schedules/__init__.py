"""Schedules of reinforcement: the parts from which an `Operant` session is composed."""

from statrat.procedures.schedules.compound import (
    Chained,
    Concurrent,
    Mixed,
    Multiple,
    Punished,
    Reinforced,
    Tandem,
)
from statrat.procedures.schedules.lever import Lever
from statrat.procedures.schedules.notation import parse
from statrat.procedures.schedules.simple import (
    CRF,
    DRH,
    DRL,
    DRO,
    EXT,
    FI,
    FR,
    FT,
    PR,
    RI,
    RR,
    RT,
    VI,
    VR,
    VT,
)

__all__ = [
    "CRF", "DRH", "DRL", "DRO", "EXT", "FI", "FR", "FT", "PR", "RI", "RR", "RT", "VI", "VR", "VT",
    "Chained", "Concurrent", "Lever", "Mixed", "Multiple", "Punished", "Reinforced", "Tandem", "parse",
]  # fmt: skip
