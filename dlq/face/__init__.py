"""Face detection with YuNet, and recognition: the models, and the firmware's C on this machine."""

from dlq.face.detector import Detector, Face, open_photo
from dlq.face.recogniser import Gallery, Recogniser

__all__ = ["Detector", "Face", "Gallery", "Recogniser", "open_photo"]
