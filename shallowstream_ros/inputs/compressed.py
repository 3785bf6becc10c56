"""Compressed pictures to RGB. The bytes say what the format is, whatever the label claims."""

import io
import re

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageOps

from shallowstream_ros.errors import FrameError, InvalidError
from shallowstream_ros.inputs.levels import Scale, to_8_bits
from shallowstream_ros.inputs.pixels import BAYER, DEPTH, TOO_LARGE, check_size, convert, demosaic
from shallowstream_ros.inputs.raw import DEPTH_ENCODINGS
from shallowstream_ros.inputs.records import Bytes, CompressedImage, ImageRecord, RawImage
from shallowstream_ros.types import Picture

_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<WEBP>RIFF....WEBP)|(?P<TIFF>II\*\0|MM\0\*)"
    rb"|(?P<BMP>BM....\0\0\0\0)|(?P<PPM>P[1-6]\s)|(?P<AVIF>....ftypavif)|(?P<GIF>GIF8[79]a)",
    re.DOTALL,
)
_BAYER_LABEL = re.compile(rf"bayer_({'|'.join(BAYER)})", re.IGNORECASE)
# compressed_image_transport hands a TIFF's pixels to OpenCV as they are, which takes them for BGR.
_SWAPPED_LABEL = re.compile(r"rgba?(8|16); *tiff compressed *", re.IGNORECASE)
_BITS_PER_SAMPLE = 258  # a TIFF tag


def picture_format(data: Bytes) -> str | None:
    """Return Pillow's name for the format of a picture that starts with these bytes."""
    match = _SIGNATURES.match(bytes(data[:16]))
    return match.lastgroup if match else None


def is_depth(record: ImageRecord) -> bool:
    label = (record.encoding if isinstance(record, RawImage) else record.format).lower()
    return "compresseddepth" in label or label.partition(";")[0].strip() in DEPTH_ENCODINGS


def decode_compressed(image: CompressedImage, scale: Scale = to_8_bits) -> Picture:
    """Return the picture as the sensor saw it, or raise `FrameError`."""
    if is_depth(image):
        raise FrameError(DEPTH)
    bayer = _BAYER_LABEL.search(image.format)
    if (
        not bayer
        and picture_format(image.data) == "JPEG"
        and (picture := _decode_jpeg(image.data)) is not None
    ):
        return picture
    picture = decode_picture(image.data, bayer[1].lower() if bayer else "", scale=scale)
    swapped = picture_format(image.data) == "TIFF" and _SWAPPED_LABEL.fullmatch(image.format)
    return convert(picture, cv2.COLOR_BGR2RGB) if swapped else picture


def decode_picture(data: Bytes, bayer: str = "", upright: bool = False, scale: Scale = to_8_bits) -> Picture:
    """Decode any format. `bayer` is the pattern of a grey picture; `upright` applies EXIF orientation."""
    if len(data) == 0:
        raise FrameError("the message holds no readable image data")
    name = picture_format(data)
    if name is None:
        raise FrameError("the data is not JPEG, PNG, H.264 or another known format")
    try:
        with Image.open(io.BytesIO(bytes(data)), formats=[name]) as opened:
            check_size(*opened.size)
            opened.load()
            bits = getattr(opened, "tag_v2", {}).get(_BITS_PER_SAMPLE, [data[24] if name == "PNG" else 8])[0]
            if bits == 16 and opened.mode in ("RGB", "RGBA"):
                return _decode_deep_colour(data, scale)
            return _to_rgb(ImageOps.exif_transpose(opened) if upright else opened, bayer, scale)
    except FrameError:
        raise
    except Image.DecompressionBombError:
        raise FrameError(TOO_LARGE) from None
    except Exception as error:  # Pillow's parsers fail on bad data with errors of many types
        raise FrameError(f"the {name} data is cut short or damaged") from error


def decode_example(data: bytes) -> Picture:
    """Decode the picture file that a request gives as its example, upright, or raise `InvalidError`."""
    try:
        return decode_picture(data, upright=True)
    except FrameError as error:
        raise InvalidError(f"example is not a picture that can be read: {error}") from None


def _decode_jpeg(data: Bytes) -> Picture | None:
    """Decode a flawless JPEG quickly. Return None for any other, since cameras send harmless flaws too."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        check_size(width, height)
        if colours in ("CMYK", "YCCK"):
            return None
        return np.asarray(simplejpeg.decode_jpeg(data, "RGB", fastdct=True, fastupsample=True))
    except (ValueError, KeyError):
        return None


def _decode_deep_colour(data: Bytes, scale: Scale) -> Picture:
    """Pillow keeps only the high byte of 16-bit colour, which is nearly black for 10-bit data."""
    values = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR))
    return convert(scale(values, False), cv2.COLOR_BGR2RGB)


def _to_rgb(image: Image.Image, bayer: str, scale: Scale) -> Picture:
    if image.mode == "L":
        grey = np.asarray(image)
    elif image.mode.startswith("I"):
        grey = scale(np.asarray(image).clip(0, 65535).astype(np.uint16), not bayer)
    else:
        return np.array(image.convert("RGB"))
    return demosaic(grey, bayer) if bayer else convert(grey, cv2.COLOR_GRAY2RGB)
