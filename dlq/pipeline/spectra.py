"""The keys of --audio for features in float, and what each library takes them to be."""

from dlq.core.errors import DlqError
from dlq.core.sound import MelScale
from dlq.emit.sound_tables import LOG_SCALES, TAPERS, WHOLE_BIN_SCALES
from dlq.pipeline.settings import Settings

LARGEST_FLOAT = 1e30
_LONGEST_FFT = 8192
# The defaults for every kind, and then those for one.
_LIKE = {
    "librosa": {
        "": "window=2048samples step=512samples bands=128 coefficients=20 center=zeros "
        "mel=slaney norm=slaney log=db floor=1e-10 top_db=80",
        "spectrogram": "power=1",
    },
    "torchaudio": {
        "": "window=400samples bands=128 coefficients=40 center=reflect mel=htk log=db floor=1e-10",
        "mfcc": "top_db=80",
    },
    "tensorflow": {
        "": "bands=20 low=125 high=3800 mel=tensorflow power=1 log=ln offset=1e-6 dct=tensorflow",
    },
    "python_speech_features": {
        "": "window=25 step=10 fft=512 bands=26 coefficients=13 taper=none scale=32768 "
        "preemphasis=0.97 mel=python_speech_features log=ln floor=2.220446e-16 lifter=22 "
        "energy=yes",
        "spectrogram": "preemphasis=0",
    },
    "edge_impulse": {
        "": "window=20 fft=256 taper=none preemphasis=0.98 mel=edge_impulse",
        "logmel": "step=10 bands=40 log=db floor=1e-30",
        "mfcc": "step=20 bands=32 coefficients=13 scale=32768 log=ln floor=1e-10 energy=yes "
        "normalize=101",
    },
}
_SPEECH_LIBRARIES = ("python_speech_features", "edge_impulse")
_MFE_LOUDEST_DB, _MFE_LEVELS = 12, 256


def follow_library(settings: Settings) -> str:
    """Falls back on the defaults of the library that `like` names, and returns its name."""
    kind, is_plain = settings.kind, settings.kind == "spectrogram"
    names = [name for name in _LIKE if not (is_plain and name == "edge_impulse")]
    like = settings.choice("like", names, "tensorflow" if is_plain else "librosa")
    pairs = f"{_LIKE[like]['']} {_LIKE[like].get(kind, '')}".split()
    usual = dict(pair.split("=") for pair in pairs)
    if is_plain:
        usual |= {"log": "none", "offset": "0"}
    if (like, kind) == ("edge_impulse", "logmel"):
        quietest = settings.number("noise_floor", -300, 0, -52)
        usual |= {"mean": str(quietest), "std": str(_MFE_LOUDEST_DB - quietest)}
    settings.fall_back_on(usual, f"the defaults of {like}")
    return like


def mel_scale(settings: Settings, like: str, window: int, step: int, bands: int) -> MelScale:
    is_tensorflow, is_speech = like == "tensorflow", like in _SPEECH_LIBRARIES
    is_mfcc, has_bands = settings.kind == "mfcc", settings.kind != "spectrogram"
    if not 4 <= window <= _LONGEST_FFT:
        raise settings.refusal("window", f"4 to {_LONGEST_FFT} samples long")
    usual_fft = 1 << (window - 1).bit_length() if is_tensorflow else window
    fft = settings.whole("fft", 4 if is_speech else window, _LONGEST_FFT, usual_fft)
    if fft % 2:
        raise settings.refusal("fft", "even")
    log = settings.choice("log", LOG_SCALES)
    offset = settings.number("offset", 0, LARGEST_FLOAT, 0)
    floor = settings.number("floor", 0, LARGEST_FLOAT, 0)
    if log != "none" and max(floor, offset) < 1e-30:
        raise DlqError("--audio: silence has no logarithm, so floor= or offset= must be above 0")
    is_taper_centred = not (is_tensorflow or is_speech)
    preemphasis = settings.number("preemphasis", 0, 1, 0)
    if preemphasis and step > (fft if is_taper_centred else window):
        raise settings.refusal("preemphasis", "0 where the step is longer than a frame")
    normalize = settings.whole("normalize", 0, 1001, 0)
    if normalize and normalize % 2 == 0:
        raise settings.refusal("normalize", "an odd number of frames, or 0")
    scales = ("slaney", "htk", "tensorflow", *WHOLE_BIN_SCALES)
    return MelScale(
        fft=fft,
        taper=settings.choice("taper", TAPERS, "hann"),
        is_taper_centred=is_taper_centred,
        center=settings.choice("center", ("no", "zeros", "reflect"), "no"),
        mel=settings.choice("mel", scales) if has_bands else "",
        norm=settings.choice("norm", ("slaney", "none"), "none") if has_bands else "",
        power=settings.whole("power", 1, 2, 2),
        scale=settings.number("scale", 1e-6, 1e6, 1),
        log=log,
        floor=floor,
        offset=offset,
        top_db=settings.number("top_db", 0, 1000, 0) if log == "db" else 0.0,
        ref=settings.choice("ref", ("1", "max") if log != "none" else ("1",), "1"),
        coefficients=settings.whole("coefficients", 1, bands) if is_mfcc else 0,
        dct=settings.choice("dct", ("ortho", "tensorflow"), "ortho") if is_mfcc else "",
        preemphasis=preemphasis,
        # numpy's tapers are symmetric, and so are TensorFlow's of an odd length.
        is_taper_symmetric=is_speech or (is_tensorflow and window % 2 == 1),
        is_power_by_fft=is_speech and settings.text("power") != "1",
        lifter=settings.number("lifter", 0, 1000, 0) if is_mfcc and is_speech else 0.0,
        has_energy=is_mfcc and settings.choice("energy", ("yes", "no"), "no") == "yes",
        normalize=normalize,
        levels=_MFE_LEVELS if (like, settings.kind) == ("edge_impulse", "logmel") else 0,
    )
