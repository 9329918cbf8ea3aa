"""A request and its reply, as reliable byte streams over a noisy serial line.

firmware/runner/serial_link.c is the other end, and docs/boards.md has the format.
"""

import contextlib
import itertools
import re
import secrets
import struct
import time
import zlib

import serial
from serial.tools import list_ports

from dlq.core.errors import DlqError

BAUD = 460_800
_BOOT_BAUD = 115_200  # of the ROM, the bootloader, and a crash before the runner starts
_BOOT_SECONDS, _RETURN_SECONDS = 2, 10
_MAGIC, _MOST_PAYLOAD = b"DLQ1", 1024
_HEADER, _CRC = struct.Struct("<4sIHH"), struct.Struct("<I")
_BEGINS, _ENDS, _UNEXPECTED, _FROM_BOARD = 1, 2, 4, 8
_REPEAT_SECONDS = 0.5  # longer than the silence after which the runner drops half a frame
_KEPT_NOISE_BYTES, _LINES_SHOWN = 4096, 20


def find_port(given: str | None) -> str:
    if given:
        return given
    found = sorted(port.device for port in list_ports.comports() if port.vid is not None)
    if not found:
        raise DlqError("no board is plugged into a USB port; connect one, or name it with --port")
    if len(found) > 1:
        raise DlqError(f"there are several serial ports; choose with --port: {', '.join(found)}")
    return found[0]


def open_port(name: str) -> serial.Serial:
    port = serial.Serial(baudrate=BAUD, timeout=0.05, write_timeout=5, exclusive=True)
    port.dtr = port.rts = False  # on most boards these drive reset and the boot pin
    port.port = name
    try:
        port.open()
    except serial.SerialException as error:
        raise DlqError(f"cannot use {name}: {error.strerror or error}") from None
    return port


def await_port(name: str) -> None:
    """A chip's own USB port is gone for a moment when the chip restarts."""
    deadline = time.monotonic() + _RETURN_SECONDS
    while time.monotonic() < deadline:
        try:
            return open_port(name).close()
        except DlqError:
            time.sleep(0.2)
    return None


class Link:
    def __init__(self, name: str) -> None:
        self.name, self._port = name, open_port(name)
        # The board answers a repeated number from memory, so a new link must not reuse one.
        self._sequences = itertools.count(secrets.randbits(31))
        self._unread, self._noise = bytearray(), bytearray()

    def close(self) -> None:
        self._port.close()

    def ask(self, request: bytes, patience: float) -> bytes:
        """`patience` is the most seconds that the board may take over one frame."""
        reply = bytearray()
        for start in itertools.count(0, _MOST_PAYLOAD):
            part = request[start : start + _MOST_PAYLOAD]
            try:
                flags, payload = self._exchange(_BEGINS * (start == 0), part, patience)
            except OSError as error:
                raise DlqError(f"lost the board on {self.name}: {error}") from None
            if flags & _UNEXPECTED:
                raise DlqError(f"the board on {self.name} restarted during a run{self._said()}")
            reply += payload
            if flags & _ENDS:
                break
        self._noise.clear()
        return bytes(reply)

    def _exchange(self, flags: int, payload: bytes, patience: float) -> tuple[int, bytes]:
        sequence, deadline = next(self._sequences), time.monotonic() + patience
        frame = _HEADER.pack(_MAGIC, sequence, len(payload), flags) + payload
        while time.monotonic() < deadline:
            self._port.write(frame + _CRC.pack(zlib.crc32(frame)))
            repeat_at = time.monotonic() + _REPEAT_SECONDS
            while time.monotonic() < repeat_at:
                self._unread += self._port.read(self._port.in_waiting or 1)
                if answer := self._take_answer(sequence):
                    return answer
        self._listen_to_boot()
        raise DlqError(
            f"the board on {self.name} gave no valid answer in {patience:.0f} s. Check that "
            f"`dlq flash` put the runner on it, and that it is not in its bootloader{self._said()}"
        )

    def _listen_to_boot(self) -> None:
        """Restarts the board, to hear why it does not get as far as the runner."""
        self._port.baudrate = _BOOT_BAUD
        with contextlib.suppress(OSError):  # not every port has the line
            self._port.rts = True
            time.sleep(0.1)
            self._port.rts = False
            self._port.dtr = False  # Windows sends a change of RTS only with one of DTR
        self._unread += b"\n"
        deadline = time.monotonic() + _BOOT_SECONDS
        with contextlib.suppress(OSError):  # the chip's own port may go away as it restarts
            while time.monotonic() < deadline:
                self._unread += self._port.read(self._port.in_waiting or 1)
        self._port.baudrate = BAUD

    def _take_answer(self, sequence: int) -> tuple[int, bytes] | None:
        """Looks at every start of an answer to `sequence`, so a damaged one hides no other."""
        unread, start, mark = self._unread, -1, _MAGIC + _CRC.pack(sequence)
        while 0 <= (start := unread.find(mark, start + 1)) <= len(unread) - _HEADER.size:
            _, _, length, flags = _HEADER.unpack_from(unread, start)
            end = start + _HEADER.size + length
            is_whole = unread[end : end + _CRC.size] == _CRC.pack(zlib.crc32(unread[start:end]))
            if is_whole and flags & _FROM_BOARD:
                payload = bytes(unread[start + _HEADER.size : end])
                self._noise = (self._noise + unread[:start])[-_KEPT_NOISE_BYTES:]
                del unread[: end + _CRC.size]
                return flags, payload
        del unread[: -2 * _KEPT_NOISE_BYTES]
        return None

    def _said(self) -> str:
        """The board's lines of plain text, which may tell of a crash."""
        printed = re.sub(rb"\x1b\[[0-9;]*m", b"", self._noise + self._unread)  # the log's colours
        lines = dict.fromkeys(printed.decode("ascii", "replace").splitlines())
        text = [line for line in lines if len(line) > 8 and line.isascii() and line.isprintable()]
        half = _LINES_SHOWN // 2
        text = text if len(text) <= _LINES_SHOWN else [*text[:half], "...", *text[-half:]]
        return ". It printed:\n" + "\n".join(text) if text else ""
