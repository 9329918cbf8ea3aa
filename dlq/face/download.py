"""Fetches the one published YuNet-s file that the figures in docs/performance.md describe."""

import hashlib
import http.client
import urllib.request

from dlq.core.errors import DlqError

URL = (
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_s_dynamic.onnx"
)
SHA256 = "daede24002cc8590f457998cc5e6c9e8b82f45f6bd969506a8913cd4ed10a2d3"
_MOST_BYTES, _TIMEOUT_SECONDS = 1 << 20, 30
_ADVICE = "Get the file another way, and pass it with --model"


def download_yunet(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DlqError(f"cannot download {url}: {error}. {_ADVICE}") from None
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise DlqError(f"what {url} sent is not YuNet-s: its SHA-256 is not {SHA256}. {_ADVICE}")
    return content
