"""The default method: a vision transformer describes each image, and a probe learns the labels."""

from casekin.methods.deep.method import Deep
from casekin.methods.deep.weights import export_model

__all__ = ["Deep", "export_model"]
