"""Running Med-PC's MedState programs. statrat is not the vendor's software."""

from statrat.procedures.medstate.procedure import MedState

__all__ = ["MedState"]
