"""Encodes images as PNG in memory."""

from base64 import b64encode

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage, QImageWriter


def encode_png(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())


def encode_data_url(image: QImage) -> str:
    """Return `image` as a URL for the src attribute of an HTML image."""
    return f"data:image/png;base64,{b64encode(encode_png(image)).decode()}"
