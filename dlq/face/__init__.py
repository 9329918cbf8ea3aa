"""Face detection with YuNet: the model, and the firmware's C on this machine."""

from dlq.face.detector import Detector, Face, open_photo

__all__ = ["Detector", "Face", "open_photo"]
